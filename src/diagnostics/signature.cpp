#include "diagnostics/signature.hpp"

#include "base/lifetime.hpp"
#include "base/text.hpp"
#include "datatype/size.hpp"
#include "signatures.hpp"

namespace sluice {
namespace {

struct Parameter {
  std::string_view type;
  std::string_view name;

  [[nodiscard]] bool is_buffer() const { return type.ends_with("void*"); }

  // The rest of the word is undefined for an int, which the handles of some MPIs are.
  [[nodiscard]] Count value_in(Word word) const {
    const bool is_handle = type == "MPI_Comm" || type == "MPI_Datatype" || type == "MPI_Win";
    if (is_handle && sizeof(MPI_Comm) == sizeof(int)) return static_cast<unsigned>(word);
    return type == "int" ? static_cast<int>(word) : static_cast<Count>(word);
  }
};

struct Signatures {
  Signatures() {
    for (const Signature& call : kSignatures) {
      std::vector<Parameter>& parameters = by_call.emplace_back();
      for (std::string_view rest = call.parameters; !rest.empty();) {
        const std::string_view first = rest.substr(0, rest.find(", "));
        parameters.push_back(
            {first.substr(0, first.rfind(' ')), first.substr(first.rfind(' ') + 1)});
        rest.remove_prefix(std::min(first.size() + 2, rest.size()));
      }
    }
  }

  std::vector<std::vector<Parameter>> by_call;
};

const Signature& signature_of(const CallRecord& record) { return kSignatures[record.number - 1]; }

const std::vector<Parameter>& parameters_of(const CallRecord& record) {
  return immortal<Signatures>().by_call[record.number - 1];
}

std::string spelt_integer(std::string_view name, Count value) {
  if (name.ends_with("tag") && value == MPI_ANY_TAG) return "MPI_ANY_TAG";
  if (name == "source" && value == MPI_ANY_SOURCE) return "MPI_ANY_SOURCE";
  if (name == "root" && value == MPI_ROOT) return "MPI_ROOT";
  const bool is_rank = name == "source" || name == "dest" || name == "root" || name == "target";
  return is_rank && value == MPI_PROC_NULL ? "MPI_PROC_NULL" : text(value);
}

// Empty for what would tell the reader nothing, such as a pointer to a status.
std::string spelt_value(const RecordedCall& call, const Parameter& parameter) {
  const auto& [type, name] = parameter;
  const Count value = *call.get<Count>(name);
  if (type == "int" || type == "MPI_Count" || type == "MPI_Aint" || type == "MPI_Offset") {
    return spelt_integer(name, value);
  }
  if (type == "MPI_Datatype") {
    const Count size = BasicSizes::of(*call.get<MPI_Datatype>(name));
    return size > 0 ? text("<", size, size == 1 ? " byte>" : " bytes>") : hexadecimal(value);
  }
  if (type == "MPI_Comm" && call.get<MPI_Comm>(name) == MPI_COMM_WORLD) return "MPI_COMM_WORLD";
  if (parameter.is_buffer() && pointer_to(value) == MPI_IN_PLACE) return "MPI_IN_PLACE";
  const bool is_shown =
      parameter.is_buffer() || type == "MPI_Comm" || type == "MPI_Win" || type == "MPI_File";
  return is_shown ? hexadecimal(value) : "";
}

}  // namespace

RecordedCall::RecordedCall(const CallRecord& record) : record_(record) {}

std::string_view RecordedCall::name() const { return signature_of(record_).name; }

bool RecordedCall::has_buffers() const { return signature_of(record_).has_buffers; }

std::optional<Count> RecordedCall::value_of(std::string_view name) const {
  const Word* word = record_.words.data();
  for (const Parameter& parameter : parameters_of(record_)) {
    if (parameter.name == name) return parameter.value_in(*word);
    ++word;
  }
  return std::nullopt;
}

// The count and type of "sendbuf" are "sendcount" and "sendtype", or else "count" and "type".
std::vector<RecordedCall::Buffer> RecordedCall::buffers() const {
  std::vector<Buffer> found;
  for (const Parameter& parameter : parameters_of(record_)) {
    if (!parameter.is_buffer()) continue;
    const auto companion = [&](const char* role) {
      const std::string own = text(parameter.name.substr(0, parameter.name.find("buf")), role);
      return has(own) ? own : role;
    };
    const auto count = get<Count>(companion("count"));
    const auto type = get<MPI_Datatype>(companion("type"));
    const Count size = count && type ? BasicSizes::of(*type) : -1;
    found.push_back({parameter.name, *value_of(parameter.name),
                     size > 0 && *count >= 0 ? product_or_huge(*count, size) : -1});
  }
  return found;
}

Count RecordedCall::bytes() const {
  for (const Buffer& buffer : has_buffers() ? buffers() : std::vector<Buffer>{}) {
    if (buffer.bytes >= 0 && pointer_to(buffer.address) != MPI_IN_PLACE) return buffer.bytes;
  }
  return -1;
}

std::string RecordedCall::spelt_as_noted() const { return spelt(signature_of(record_).noted); }

std::string RecordedCall::spelt(unsigned chosen) const {
  std::string list;
  for (const Parameter& parameter : parameters_of(record_)) {
    const std::string value = (chosen & 1) != 0 ? spelt_value(*this, parameter) : "";
    if (!value.empty()) list += text(list.empty() ? "" : ", ", parameter.name, "=", value);
    chosen >>= 1;
  }
  return list.empty() ? std::string(name()) : text(name(), "(", list, ")");
}

std::string call_on(const Stack& stack, const ThreadNotes& notes) {
  std::string call;
  for (const Frame& frame : stack) {
    if (frame.owner < Frame::Owner::mpi) continue;
    if (notes.call_in_engine != nullptr) return notes.call_in_engine;
    if (call.empty()) call = kUnnamedCall;
    // The Fortran bindings have such names too, but all in one case.
    const std::string name = frame.function.substr(frame.function.starts_with("P") ? 1 : 0);
    if (name.starts_with("MPI_") && name.size() > 5 && name[5] >= 'a') call = name;
    // Open MPI's MPI_Abort leaves no frame of its own.
    if (call == kUnnamedCall && name == "ompi_mpi_abort") call = "MPI_Abort";
  }
  return call;
}

std::optional<RecordedCall> noted_call(const ThreadNotes& notes, std::string_view name) {
  for (const CallRecord& record : {notes.last_with_buffers, notes.last_without_buffers}) {
    if (record.number != 0 && signature_of(record).name == name) return RecordedCall(record);
  }
  return std::nullopt;
}

bool is_poll(std::string_view name) {
  return name.starts_with("MPI_Test") || name.starts_with("MPI_Request_get_status") ||
         name == "MPI_Iprobe" || name == "MPI_Improbe" || name == "MPI_Win_test" ||
         name == "MPI_Parrived";
}

bool awaits_all(std::string_view name) {
  return name == "MPI_Waitall" || name == "MPI_Testall" || name.starts_with("MPI_Sendrecv");
}

}  // namespace sluice
