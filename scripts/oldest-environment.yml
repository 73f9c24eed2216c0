# For check-oldest.sh: the oldest Python and PyTorch that pyproject.toml declares. Its dependency
# group "oldest" has the other libraries.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10
  - pytorch=2.8=cpu_generic*
  - numpy=1.24
  - torchvision
  - minio-server
  - pip
