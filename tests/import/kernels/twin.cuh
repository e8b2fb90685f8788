// -DFAULTY turns each kernel into its faulty twin. The `twin:` comment names the property that the twin breaks, and
// the `run:` comment gives the arguments with which the kernel's results are compared.
#pragma once

#ifdef FAULTY
#define TWIN(right, wrong) wrong
#else
#define TWIN(right, wrong) right
#endif
