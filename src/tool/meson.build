# Built in scripts/libexec/probe, beside the script that runs it.
probe_sources = {
  'buffer': files('../probe/buffer.cpp'),
  'climb': files('../probe/climb.cpp'),
  'loader': files('../probe/loader.cpp'),
}

# Built in scripts/libexec.
tool_sources = [settings_header] + files('main.cpp')
