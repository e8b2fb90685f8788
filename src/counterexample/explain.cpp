#include "counterexample/explain.hpp"
