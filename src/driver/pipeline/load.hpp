// From a file of any kind that kverify reads to kernels that are ready to be verified.
#pragma once

#include <filesystem>
#include <string>

#include "language/frontend/frontend.hpp"

namespace kv::pipeline {

bool is_certificate(const std::filesystem::path& path);
bool is_source(const std::filesystem::path& path);  // in the kernel language

// The kernels are valid and have their slots planned. A certificate gives the kernel inside it, and no sources.
// Bad input gives errors in the result; an exception is an internal error. Thread-safe.
frontend::Compilation load(const std::string& path, std::string bytes, const frontend::Options& options);
frontend::Compilation load_file(const std::string& path, const frontend::Options& options);

// Throws UsageError if the file cannot be read or is too large to be a certificate.
std::string read_certificate(const std::filesystem::path& path);

// Whether the certificate's proofs follow other rules than the checker's, so that only a new proof can help.
bool is_stale(std::string_view certificate);

}  // namespace kv::pipeline
