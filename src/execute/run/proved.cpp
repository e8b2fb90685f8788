#include "execute/run/proved.hpp"

#include <stdexcept>

#include "execute/programs/schedule.hpp"

namespace kv::run {

Prepared Proved::prepare(Request request) const {
  return run::prepare(interface(), std::move(request), program_ ? &*program_ : nullptr);
}

void Proved::run(Prepared& prepared, const std::function<void(const checker::Accepted&, Prepared&)>& launch) const {
  if (!program_) return launch(kernels_[0], prepared);
  interpreter::Launch call = prepared.launch;
  programs::run_launches(*program_, call, [&](size_t index, interpreter::Launch& step) {
    const interpreter::Admission admission =
        interpreter::admit(kernels_[index].kernel(), step, {.check_contents = false});
    if (!admission.runnable()) throw std::logic_error("a launch of a proved program is not admitted");
    Prepared one{std::move(step), admission.geometry};
    launch(kernels_[index], one);
    step = std::move(one.launch);
  });
  prepared.launch = std::move(call);
}

}  // namespace kv::run
