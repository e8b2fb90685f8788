#include "first_row.h"
#include "scale.h"

// A size of 0 breaks the contract, so the launcher refuses before it needs a GPU.
int main() { return scale(nullptr, 0, 2.0f, nullptr) != 0 && first_row(nullptr, nullptr, 0, nullptr) < 0 ? 0 : 1; }
