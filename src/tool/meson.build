# Built in scripts/libexec/probe, beside the tool that runs it.
probe_sources = {
  'buffer': files('../probe/buffer.cpp', '../probe/gpu.cpp'),
  'climb': files('../probe/climb.cpp'),
  'loader': files('../probe/loader.cpp'),
}

# Built in scripts/libexec.
tool_sources = [settings_header] + files(
  'command.cpp',
  'doctor.cpp',
  'launcher.cpp',
  'libraries.cpp',
  'main.cpp',
  'options.cpp',
  'probe.cpp',
  'shell.cpp',
)
