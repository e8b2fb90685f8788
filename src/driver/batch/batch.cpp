#include "driver/batch/batch.hpp"

#include <map>
#include <utility>

#include "base/io/terminal.hpp"
#include "driver/batch/baseline.hpp"
#include "driver/batch/certificate_store.hpp"
#include "driver/batch/inputs.hpp"
#include "driver/batch/paths.hpp"
#include "driver/batch/repeats.hpp"
#include "driver/batch/reply.hpp"
#include "driver/batch/survey.hpp"
#include "driver/fixes/cuda.hpp"
#include "driver/fixes/fixes.hpp"
#include "driver/pipeline/findings.hpp"
#include "driver/pipeline/imported.hpp"
#include "driver/pipeline/load.hpp"
#include "driver/pipeline/programs.hpp"

namespace kv::batch {
namespace {

struct Job {
  Input* input;
  const Task* task;
  CertificateStore::Key key;
  std::optional<Reply> reply;
};

class Run {
 public:
  Run(const Request& request, const Listener& listener, io::Outputs& outputs)
      : request_(request), listener_(listener), outputs_(outputs) {
    if (request.baseline) baseline_.emplace(request);
    inputs_ = load_inputs(request, shelf_, outputs);
    outputs.withdraw();
    if (request.certificate_folder && request.only.empty()) store_.emplace(*request.certificate_folder, outputs);
    take_shard();
  }

  std::vector<FileResult> finish() {
    std::vector<Job*> open;
    for (Job& job : jobs_) {
      if (!job.reply) open.push_back(&job);
    }
    for (const Input* input : shard_) {
      if (input->is_stale) listener_.on_stale(input->file.path);
    }
    progress_.emplace("Verifying", open.size());
    publish();
    run_in_workers(
        {.count = open.size(),
         .work = [&](size_t index) { return encode(work(*open[index])); },
         .finish = [&](size_t index, const JobEnd& end) { receive(*open[index], end); },
         .tick = [&] { progress_->advance(0, next_job_ < jobs_.size() ? jobs_[next_job_].input->file.path : ""); }},
        worker_limits(request_));
    if (baseline_) inputs_.back().file.baseline = baseline_->finish(outputs_);
    std::vector<FileResult> files;
    for (Input* input : shard_) files.push_back(std::move(input->file));
    return files;
  }

 private:
  // Kernels are dealt out in turn, and all readings of one kernel go together, so that its shard can compare them. The
  // errors of a file go to one shard, and those of the run to all.
  void take_shard() {
    size_t turn = 0;
    const auto is_my_turn = [&] { return turn++ % request_.shards == request_.shard; };
    std::map<std::pair<std::filesystem::path, std::string>, bool> dealt;
    for (Input& input : inputs_) {
      if (baseline_) baseline_->announce(input);
      const size_t jobs_before = jobs_.size();
      bool is_mine = input.file.path.empty();
      if (!is_mine && (!input.file.errors.empty() || input.tasks.empty())) is_mine = is_my_turn();
      if (!is_mine) input.file.errors.clear();
      for (const Task& task : input.tasks) {
        Job job{&input, &task};
        if (task.subject.empty()) {
          job.reply = {.has_verdict = true, .result = task.outline};
        } else if (store_) {
          job.key = store_->announce(input, task);
        }
        const auto [share, is_first] = dealt.try_emplace({entry_of(input.path_of(task)), task.outline.title()});
        if (is_first) share->second = is_my_turn();
        if (share->second) jobs_.push_back(std::move(job));
      }
      if (is_mine || jobs_.size() > jobs_before) shard_.push_back(&input);
    }
  }

  // Runs in a worker.
  Reply work(const Job& job) const {
    pipeline::Options options{.only = request_.only, .visits_all_launches = baseline_.has_value()};
    if (request_.seconds) {
      options.deadline = std::chrono::steady_clock::now() +
                         std::chrono::ceil<std::chrono::microseconds>(std::chrono::duration<double>(*request_.seconds));
    }
    std::optional<CertificateStore::Stored> stored;
    if (store_ && !pipeline::is_certificate(job.input->file.path)) stored = store_->find(job.key);
    if (stored) options.stored_certificate = stored->text;
    Reply reply = judge(job, std::move(options));
    if (stored && !reply.result.reused && pipeline::is_stale(stored->text)) reply.stale = stored->path;
    return reply;
  }

  Reply judge(const Job& job, pipeline::Options options) const {
    const auto [kernel, program, cuda] = decode_subject(job.task->subject);
    shelf_.let_go();
    if (program) return reply_to_store(pipeline::verify(*program, options));
    if (cuda) return judge_imported(job, *cuda, options);
    pipeline::Outcome outcome = pipeline::verify(kernel, options);
    if (outcome.error) return reply_to_store(std::move(outcome));

    options.stored_certificate.reset();
    const fixes::Subject subject{job.input->file.sources, kernel, *job.task->configuration, options};
    if (outcome.result.verdict != Verdict::Proved) {
      if (request_.fixes) {
        fall_back_on(encode(reply_to_store(outcome)));
        fixes::suggest(subject, outcome.result);
      }
    } else if (request_.barrier_notes) {
      outcome.result.notes = fixes::removable_barriers(subject);
    }
    return reply_to_store(std::move(outcome));
  }

  Reply judge_imported(const Job& job, const imported::Kernel& kernel, pipeline::Options options) const {
    pipeline::ImportedOutcome outcome = pipeline::verify(kernel, options);
    if (!request_.fixes || outcome.error || outcome.result.verdict == Verdict::Proved)
      return reply_to_store(std::move(outcome));
    fall_back_on(encode(reply_to_store(outcome)));
    Sources sources;
    for (const int file : job.task->files) sources.push_back(job.input->file.sources.at(file));
    frontend::Options configuration = *job.task->configuration;
    configuration.target = kernel.lifted.kernel.target;
    const auto import = [&](const std::map<std::string, std::string>& edited) {
      return imported::import_file(job.input->file.path, configuration, job.task->cuda, edited);
    };
    options.stored_certificate.reset();
    fixes::suggest({sources, kernel, options, import}, outcome);
    return reply_to_store(std::move(outcome));
  }

  template <class Outcome>
  Reply reply_to_store(Outcome outcome) const {
    std::string certificate = store_ && outcome.accepted ? outcome.accepted->certificate() : "";
    Reply reply = reply_with(std::move(outcome));
    reply.certificate = std::move(certificate);
    return reply;
  }

  static Reply reply_of(const JobEnd& end, const Task& task) {
    const ir::Kernel kernel{.name = task.outline.name, .span = task.outline.span};
    const auto unknown = [&](Diagnostic finding) {
      Reply reply{.has_verdict = true, .result = task.outline};
      reply.result.findings.push_back(std::move(finding));
      return reply;
    };
    switch (end.kind) {
      case JobEnd::Kind::Finished:
      case JobEnd::Kind::Provisional: return decode(end.text);
      case JobEnd::Kind::OutOfTime: return unknown(pipeline::out_of_time(kernel));
      case JobEnd::Kind::OutOfMemory: return unknown(pipeline::out_of_memory(kernel));
      case JobEnd::Kind::Failed: break;
    }
    return {.errors = {internal_error("verifying `" + kernel.name + "` failed: " + end.text, kernel.span)}};
  }

  void receive(Job& job, const JobEnd& end) {
    Reply& reply = job.reply.emplace(reply_of(end, *job.task));
    for (Diagnostic& error : reply.errors) {
      renumber_files(error, job.task->files);
      if (request_.configurations.size() > 1) error.notes.push_back(configuration_note(*job.task->configuration));
    }
    if (store_ && !reply.certificate.empty()) {
      try {
        reply.result.certificate = store_->keep(job.key, std::exchange(reply.certificate, {}));
      } catch (const UsageError& error) {
        reply.errors.push_back(to_diagnostic({error.what()}));
      }
    }
    publish();
    progress_->advance(1, job.input->file.path);
  }

  // Passes on every result that no unfinished job precedes.
  void publish() {
    for (; next_file_ < shard_.size(); ++next_file_, next_error_ = 0, next_note_ = 0) {
      FileResult& file = shard_[next_file_]->file;
      publish_messages(file);
      for (; next_job_ < jobs_.size() && jobs_[next_job_].input == shard_[next_file_]; ++next_job_) {
        std::optional<Reply>& reply = jobs_[next_job_].reply;
        if (!reply) return;
        file.errors.insert(file.errors.end(), reply->errors.begin(), reply->errors.end());
        publish_messages(file);
        if (!reply->has_verdict) continue;
        progress_->erase();
        if (!reply->stale.empty()) listener_.on_stale(reply->stale);
        publish_kernel(std::move(reply->result), file, *jobs_[next_job_].task);
      }
    }
  }

  void publish_kernel(KernelResult kernel, FileResult& file, const Task& task) {
    renumber_files(kernel, task.files);
    kernel.flags = task.flags;
    if (baseline_) baseline_->compare(kernel, file, task);
    repeats_.mark_notes(kernel, file);
    if (!imported::is_cuda(file.path) || !repeats_.is_repeat(kernel, file)) {
      return listener_.on_kernel(file.kernels.emplace_back(std::move(kernel)), file);
    }
    for (Diagnostic& note : kernel.notes) {
      if (!note.is_repeat) file.notes.push_back(std::move(note));
    }
    publish_messages(file);
  }

  void publish_messages(const FileResult& file) {
    for (; next_error_ < file.errors.size(); ++next_error_) {
      progress_->erase();
      listener_.on_error(file.errors[next_error_], file);
    }
    for (; next_note_ < file.notes.size(); ++next_note_) {
      progress_->erase();
      listener_.on_note(file.notes[next_note_], file);
    }
  }

  const Request& request_;
  const Listener& listener_;
  const io::Outputs& outputs_;
  std::optional<Baseline> baseline_;
  Repeats repeats_;
  Shelf shelf_;
  std::vector<Input> inputs_;
  std::optional<CertificateStore> store_;
  std::vector<Input*> shard_;  // the inputs that this run reports on
  std::vector<Job> jobs_;
  size_t next_file_ = 0, next_error_ = 0, next_note_ = 0, next_job_ = 0;  // the first ones that are not published yet
  std::optional<io::ProgressBar> progress_;
};

}  // namespace

std::vector<FileResult> verify(const Request& request, const Listener& listener, io::Outputs& outputs) {
  return Run(request, listener, outputs).finish();
}

std::vector<FileResult> verify(const Request& request) {
  io::Outputs outputs;
  return verify(request, {}, outputs);
}

}  // namespace kv::batch
