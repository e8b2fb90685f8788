// The state of the generator, which is spread over the files named below.
#pragma once

#include <functional>
#include <optional>

#include "expressions.hpp"

namespace kv::test {

// Each function has a `Hash h`, into which go the values that it computes.
class KernelWriter {
 public:
  explicit KernelWriter(uint64_t seed) : name_("g" + std::to_string(seed)), random_(seed) {}
  std::string run();

 private:
  // Where control may go from here.
  struct Exits {
    std::vector<std::string> statements;  // "return $i;", "goto done3;"
    bool breaks = false, continues = false;
  };

  // generator.cpp
  void line(std::string_view pattern);
  std::string fresh(const char* stem) { return stem + std::to_string(names_++); }
  void declare(Object object) { random_.visible.objects.push_back(std::move(object)); }
  std::optional<Object> find(const std::function<bool(const Object&)>& suits);
  void helper();
  void section();
  void collective();

  // control.cpp
  void scope(const std::function<void()>& contents);
  void block(const std::vector<Object>& given = {});
  void function_body(char result, const std::vector<Object>& parameters);
  void statement();
  void conditional();
  void loop();
  void selection();
  void jump_target();
  void leave();
  void lambda();

  // data.cpp
  void assignment();
  void variable();
  void aggregate();
  void pointer();
  void pointer_loop();

  std::string name_, text_;
  Expressions random_;
  Exits exits_;
  int depth_ = 0, names_ = 0;
  int budget_ = 0;  // statements that may still hold others
};

}  // namespace kv::test
