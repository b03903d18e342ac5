engine_include = include_directories('.')

# The site's file is found from the library, so that an installed tree can be moved.
prefix = get_option('prefix')
site_folder = run_command(
  ['realpath', '-ms', '--relative-to', prefix / get_option('libdir'), prefix / get_option('sysconfdir')],
  check: true,
)

settings_header = custom_target(
  input: settings_table,
  output: 'settings_table.hpp',
  command: [python, files('settings/generate.py'), '@INPUT@', '@OUTPUT@', site_folder.stdout().strip()],
)

call_table_header = custom_target(
  output: 'call_table.hpp',
  command: generate,
  depend_files: table,
)

configure_file(
  output: 'build_facts.hpp',
  configuration: {
    'SLUICE_VERSION': '"@0@"'.format(meson.project_version()),
    'SLUICE_SERVES_CUDA': cuda_headers.found().to_string(),
    'SLUICE_RANK_VARIABLES': '"@0@"'.format('", "'.join(rank_variables)),
  },
)

# The files share their headers, so as one unit they build several times faster.
one_unit = ['unity=on', 'unity_size=200']

# In one unit, GCC takes the lambdas in coroutine frames for a leak of local types from a header.
engine_args = cxx.get_id() == 'gcc' ? ['-Wno-subobject-linkage'] : []

# Test builds assert the locking rule. They keep only line numbers, which builds much faster.
engine_args += get_option('tests').enabled() ? ['-g1'] : ['-DNDEBUG']

# What knows nothing of MPI: built once, and tested without ranks. libunwind and libdw are loaded
# only when a backtrace is due, so only their headers are needed here.
core = static_library(
  'core',
  'base/files.cpp',
  'base/memory_map.cpp',
  'base/record_file.cpp',
  'datatype/layout.cpp',
  'log/backtrace.cpp',
  'log/forecast.cpp',
  'log/job.cpp',
  'log/log.cpp',
  'log/python.cpp',
  'log/say.cpp',
  'log/site.cpp',
  'log/speaker.cpp',
  'log/symbols.cpp',
  'log/tally.cpp',
  'settings/file.cpp',
  'settings/parse.cpp',
  'settings/settings.cpp',
  'wrapped/displacements.cpp',
  settings_header,
  dependencies: [
    dependency('libunwind').partial_dependency(compile_args: true, includes: true),
    dependency('libdw', required: false).partial_dependency(compile_args: true, includes: true),
  ],
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
  override_options: one_unit,
)

# What reads the ranks' records: for the tool and for explain.so, and not for a back end.
record_readers = static_library(
  'record_readers',
  'hang/collectives.cpp',
  'hang/findings.cpp',
  'hang/job_view.cpp',
  'hang/messages.cpp',
  'hang/observer.cpp',
  'hang/rank_set.cpp',
  'hang/summary.cpp',
  'hang/verdict.cpp',
  'tool/watch.cpp',
  'tool/where.cpp',
  call_table_header,
  settings_header,
  link_with: core,
  gnu_symbol_visibility: 'inlineshidden',
  pic: true,
  override_options: one_unit,
)

explain_sources = [call_table_header, settings_header] + files(
  'explain/ending.cpp',
  'explain/fault.cpp',
  'explain/handoff.cpp',
  'explain/last_word.cpp',
  'explain/mailbox.cpp',
  'explain/module.cpp',
  'explain/segfault.cpp',
  'explain/threads.cpp',
  'explain/watchdog.cpp',
  'explain/worker.cpp',
)
front_settings_sources = [settings_header] + files('settings/for_front.cpp')
sentinel_source = files('gpu/sentinel.cpp')

subdir('tool')

engine_sources = [call_table_header, settings_header] + files(
  'base/recycling.cpp',
  'collective/broadcast.cpp',
  'collective/exchange_merged.cpp',
  'collective/move_directly.cpp',
  'collective/move_merged.cpp',
  'collective/move_round_ring.cpp',
  'collective/movement.cpp',
  'collective/mover.cpp',
  'collective/reduction.cpp',
  'collective/reduction_calls.cpp',
  'collective/schedule.cpp',
  'collective/side.cpp',
  'collective/swap_pairwise.cpp',
  'comm/channels.cpp',
  'comm/communicator.cpp',
  'datatype/decode.cpp',
  'datatype/large_count.cpp',
  'datatype/large_types.cpp',
  'datatype/size.cpp',
  'datatype/stand_in.cpp',
  'datatype/view.cpp',
  'diagnostics/check.cpp',
  'diagnostics/explaining.cpp',
  'diagnostics/record_tables.cpp',
  'diagnostics/report.cpp',
  'diagnostics/tracker.cpp',
  'file/calls.cpp',
  'file/late_writes.cpp',
  'file/lock.cpp',
  'file/pointer_guard.cpp',
  'file/portion.cpp',
  'file/position.cpp',
  'file/rank_tree.cpp',
  'file/real_call.cpp',
  'file/shared_calls.cpp',
  'file/sharers.cpp',
  'file/view.cpp',
  'gpu/copy.cpp',
  cuda_headers.found() ? 'gpu/cuda.cpp' : 'gpu/no_cuda.cpp',
  'gpu/driver.cpp',
  'gpu/foreign.cpp',
  'gpu/hip.cpp',
  'gpu/intent.cpp',
  'gpu/level_zero.cpp',
  'gpu/policy.cpp',
  'gpu/pool.cpp',
  'gpu/runtime.cpp',
  'gpu/stage.cpp',
  'gpu/sync.cpp',
  'lifecycle/agreement.cpp',
  'lifecycle/callbacks.cpp',
  'lifecycle/calls.cpp',
  'lifecycle/communicators.cpp',
  'lifecycle/deferral.cpp',
  'lifecycle/hints.cpp',
  'lifecycle/pacing.cpp',
  'lifecycle/shutdown.cpp',
  'mpi/ceiling.cpp',
  'mpi/failure.cpp',
  'mpi/library.cpp',
  'mpi/raise.cpp',
  'mpi/topology.cpp',
  'p2p/buffered.cpp',
  'p2p/calls.cpp',
  'p2p/exchange.cpp',
  'p2p/incoming.cpp',
  'p2p/listener.cpp',
  'p2p/outgoing.cpp',
  'p2p/partitioned.cpp',
  'p2p/probe.cpp',
  'p2p/truncation.cpp',
  'progress/async.cpp',
  'progress/helper_thread.cpp',
  'progress/lock.cpp',
  'progress/mtl_send.cpp',
  'progress/pending.cpp',
  'progress/scheduler.cpp',
  'progress/signal.cpp',
  'request/batch.cpp',
  'request/calls.cpp',
  'request/operation.cpp',
  'request/pin.cpp',
  'rma/backlog.cpp',
  'rma/calls.cpp',
  'rma/epochs.cpp',
  'rma/mirror.cpp',
  'rma/mirrored_target.cpp',
  'rma/origin.cpp',
  'rma/target.cpp',
  'rma/transfer.cpp',
  'rma/window.cpp',
  'transfer/channel.cpp',
  'transfer/control.cpp',
  'transfer/inbox.cpp',
  'transfer/outbox.cpp',
  'transfer/receive_chunks.cpp',
  'transfer/route.cpp',
  'transfer/send_chunks.cpp',
  'wrapped/constructors.cpp',
  'wrapped/packing.cpp',
  'wrapped/repair.cpp',
  'wrapped/sizes.cpp',
)
