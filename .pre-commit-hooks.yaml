# `files`, not `types`: pre-commit types .cu as cuda, and knows no type for some of these endings.
- id: thc2aten
  name: thc2aten
  description: Migrate old PyTorch extension code in place.
  entry: thc2aten migrate
  language: python
  files: &sources '(?i)\.(cu|cuh|cpp|cc|cxx|c|h|hpp|hh|hxx|inl|ipp|tpp|tcc|inc|py|pyx|pxd|pxi|mk|cmake|sh|bash)$|(^|/)(makefile|gnumakefile|cmakelists\.txt)$'
  require_serial: true
- id: thc2aten-check
  name: thc2aten (check)
  description: List old PyTorch extension code, and change nothing.
  entry: thc2aten migrate --check
  language: python
  files: *sources
  require_serial: true
