#pragma once

namespace kv::importer {

// What a kernel may leave in memory. Each includes those before it.
enum class Stores {
  Numbers,
  Copies,     // words that it has loaded, which are addresses only if its memory held some
  Addresses,  // of anything that it is given
};

}  // namespace kv::importer
