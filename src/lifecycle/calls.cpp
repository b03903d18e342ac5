#include "lifecycle/calls.hpp"

#include <cstdlib>
#include <optional>
#include <set>

#include "comm/channels.hpp"
#include "diagnostics/explaining.hpp"
#include "lifecycle/agreement.hpp"
#include "lifecycle/communicators.hpp"
#include "lifecycle/shutdown.hpp"
#include "log/say.hpp"
#include "mpi/quirks.hpp"
#include "mpi/raise.hpp"
#include "progress/async.hpp"
#include "rma/calls.hpp"

namespace sluice::lifecycle {
namespace {

// Those that may have communicators.
auto& used_sessions() { return immortal<std::set<MPI_Info>>(); }

bool is_last_in_use(MPI_Info session) {
  const Lock lock;
  return used_sessions().erase(session) > 0 && used_sessions().empty();
}

// No round may run while the MPI takes itself apart, which it may do in any call that ends a part.
int without_async_progress(const auto& call) {
  stop_async_progress();
  const int result = call.forward();
  if (any_channel_is_open()) start_async_progress();
  return result;
}

// The delete callback of the first attribute of MPI_COMM_SELF, and so the last that Finalize runs:
// libraries communicate from theirs.
int stop(MPI_Comm /*self*/, int keyval, void* /*value*/, void* /*state*/) {
  try {
    end_world();
  } catch (const Failure& failure) {
    stop_job(text("MPI_Finalize: ", failure.explanation));
  }
  stop_explaining();
  return real::Comm_free_keyval(&keyval);
}

void start() {
  set_own_rank(Shape::of(MPI_COMM_WORLD).rank);
  const auto channel = open_world_channel();
  remember(MPI_COMM_WORLD, channel, mix_text(0, "world"));
  remember(MPI_COMM_SELF, channel, mix_text(0, "self"));

  const auto do_not_copy = [](MPI_Comm, int, void*, void*, void*, int* copied) {
    *copied = 0;
    return MPI_SUCCESS;
  };
  int keyval = MPI_KEYVAL_INVALID;
  check(real::Comm_create_keyval(do_not_copy, stop, &keyval, nullptr));
  check(real::Comm_set_attr(MPI_COMM_SELF, keyval, nullptr));

  MPI_Comm parent = MPI_COMM_NULL;
  check(real::Comm_get_parent(&parent));
  adopt_intercomm(MPI_COMM_WORLD, parent);
}

// The level that plain Init would have chosen, on the MPIs that need the helper thread.
int default_thread_level() {
  constexpr std::array kLevels{MPI_THREAD_SINGLE, MPI_THREAD_FUNNELED, MPI_THREAD_SERIALIZED,
                               MPI_THREAD_MULTIPLE};
  for (const char* name : {"MPIR_CVAR_DEFAULT_THREAD_LEVEL", "I_MPI_THREAD_LEVEL_DEFAULT"}) {
    const char* const value = std::getenv(name);
    const std::string_view level = value != nullptr ? value : "";
    const auto position =
        parse_choice(level.substr(level.rfind('_') + 1), "single|funneled|serialized|multiple");
    if (position) return kLevels[*position];
  }
  return MPI_THREAD_SINGLE;
}

// Starts the MPI with `real_init`, or at the level that the helper thread needs.
int initialise(int* argc, char*** argv, int required, auto real_init) {
  rma::prepare_mpi();
  int provided = MPI_THREAD_SINGLE;
  if (async_progress_needs_thread()) {
    pass_on(real::Init_thread(argc, argv, MPI_THREAD_MULTIPLE, &provided));
    provided = std::min(provided, required);
  } else {
    pass_on(real_init());
    check(real::Query_thread(&provided));
  }
  thread_level = provided;
  start();
  return MPI_SUCCESS;
}

}  // namespace

int init(Call<args::Init> call) {
  return initialise(call.argc, call.argv, default_thread_level(), [&] { return call.forward(); });
}

int init_thread(Call<args::InitThread> call) {
  initialise(call.argc, call.argv, call.required, [&] { return call.forward(); });
  if (call.provided != nullptr) *call.provided = *thread_level;
  return MPI_SUCCESS;
}

int query_thread(Call<args::QueryThread> call) {
  pass_on(call.forward());
  if (thread_level) *call.provided = *thread_level;
  return MPI_SUCCESS;
}

int finalize(Call<args::Finalize> call) {
  if (!quirk::kEndsThreadsEarly) return call.forward();
  // With no rounds, an attribute callback that blocks would hold up the tails still owed.
  flush_sends(std::chrono::seconds(2));
  return without_async_progress(call);
}

// These have no error handler to go to on an MPI without sessions.
int use_session(Call<args::SessionGroup> call) {
  if (call.support == Support::none) return MPI_ERR_UNSUPPORTED_OPERATION;
  pass_on(call.forward());
  const Lock lock;
  used_sessions().insert(call.session);
  return MPI_SUCCESS;
}

// No call tells a communicator's session. But the MPIs keep the objects of all until the last ends.
int close_session(Call<args::SessionFinalize> call) {
  if (call.support == Support::none) return MPI_ERR_UNSUPPORTED_OPERATION;
  if (!is_last_in_use(*call.handle)) return call.forward();
  end_sessions();
  return without_async_progress(call);
}

}  // namespace sluice::lifecycle
