// --size, --arg and the options that name a file for a buffer, as every command reads them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "execute/run/request.hpp"

namespace kv::cli {

// The values of --size and --arg by name, from lists such as `M=4,N=8`. An item with no `=` continues the value before
// it, so that `M=1,4..8,N=2` gives M a list. Throws UsageError, also for a name that is given twice.
std::map<std::string, std::string> argument_texts(const std::vector<std::string>& sizes,
                                                  const std::vector<std::string>& scalars = {});

// The files of --in, --out or --expect by buffer. None of them may have the direction `excluded`.
std::map<ir::SymbolId, std::string> buffer_files(const ir::Kernel& kernel, const std::string& option,
                                                 const std::vector<std::string>& assignments, ir::Direction excluded);

// Throws UsageError that names the file and the cause.
run::NamedArray read_array(const std::string& path);

}  // namespace kv::cli
