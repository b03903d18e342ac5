# In a folder of their own, so that a job on them finds no sign of CUDA.
plainly = ['optimization=0', 'debug=false', 'b_sanitize=none']

standin_devices = shared_library(
  'standin',
  objects: standin_driver.extract_all_objects(recursive: false),
  link_language: 'cpp',
  override_options: plainly,
  build_by_default: false,
)

hsa = shared_library(
  'hsa-runtime64',
  'hsa.cpp',
  soversion: '1',
  link_with: standin_devices,
  dependencies: cuda_headers,
  override_options: plainly,
  build_by_default: false,
)

foreach release : ['5', '6', '7']
  shared_module(
    'amdhip64-' + release,
    'hip.cpp',
    cpp_args: '-DROCM=' + release,
    link_args: ['-Wl,-soname,libamdhip64.so.' + release],
    link_with: [standin_devices, hsa],
    dependencies: cuda_headers,
    override_options: plainly,
    build_by_default: false,
  )
endforeach

level_zero = cxx.find_library('ze_loader', has_headers: 'level_zero/ze_ddi.h', required: false)
if not level_zero.found()
  subdir_done()
endif

# The loader wants every table of functions. Those that the driver leaves empty are all alike.
tables = {
  'ze': '''CommandQueue DeviceExp EventExp FabricEdgeExp FabricVertexExp Fence Image ImageExp Kernel
    KernelExp Module ModuleBuildLog PhysicalMem Sampler VirtualMem''',
  'zes': '''Device Diagnostics Driver Engine FabricPort Fan Firmware Frequency Led Memory
    PerformanceFactor Power Psu Ras Scheduler Standby Temperature''',
  'zet': '''CommandList Context Debug Device Kernel Metric MetricGroup MetricGroupExp MetricQuery
    MetricQueryPool MetricStreamer Module TracerExp''',
}
empty_tables = []
foreach family, names : tables
  foreach name : names.split()
    empty_tables += f'-Wl,--defsym=@family@Get@name@ProcAddrTable=leave_table_empty'
  endforeach
endforeach

shared_module(
  'level_zero_driver',
  'level_zero.cpp',
  link_args: empty_tables,
  link_with: standin_devices,
  dependencies: cuda_headers,
  override_options: plainly,
  build_by_default: false,
)

shared_module(
  'level_zero_program',
  'level_zero_program.cpp',
  dependencies: level_zero,
  override_options: plainly,
  build_by_default: false,
)
