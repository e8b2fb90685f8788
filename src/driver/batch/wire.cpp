// What passes between a run and its workers.
#include "language/lifted/wire.hpp"
#include "driver/batch/reply.hpp"
#include "driver/batch/survey.hpp"

namespace kv::wire {

KVERIFY_FIELDS(program::Launch, kernel, buffers, values, span)
KVERIFY_FIELDS(program::Program, frame, regions, kernels, launches)
KVERIFY_FIELDS(PropertyResult, status, obligations)
KVERIFY_FIELDS(LaunchResult, places, contract)
KVERIFY_FIELDS(KernelResult, name, settings, arch, span, verdict, contract, sizes, properties, findings, notes,
               certificate, reused, flags, unreported, launches)
KVERIFY_FIELDS(imported::Word, text, span)
KVERIFY_FIELDS(imported::Options, include_folders, definitions, grid, block, only, drafts_extents)
KVERIFY_FIELDS(imported::Kernel, lifted, comment, options, sibling_launches)
KVERIFY_FIELDS(batch::Subject, kernel, program, cuda)
KVERIFY_FIELDS(batch::Survey::Entry, outline, subject, use)
KVERIFY_FIELDS(batch::Survey, sources, files_read, errors, settings_used, entries, is_stale)
KVERIFY_FIELDS(batch::Reply, has_verdict, result, errors, certificate, stale)

}  // namespace kv::wire

namespace kv::batch {

std::string encode(const Reply& reply) { return wire::packed(reply); }
std::string encode(const Survey& survey) { return wire::packed(survey); }
std::string encode(const Subject& subject) { return wire::packed(subject); }

Reply decode(const std::string& bytes) { return wire::Unpacker(bytes).next<Reply>(); }
Survey decode_survey(std::string_view bytes) { return wire::Unpacker(bytes).next<Survey>(); }
Subject decode_subject(std::string_view bytes) { return wire::Unpacker(bytes).next<Subject>(); }

}  // namespace kv::batch
