# For check-oldest.sh: the oldest versions that pyproject.toml declares. Its dependency group
# "oldest" has the other libraries. check-install.sh takes pyarrow from PyPI, and this from conda.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10
  - pytorch=2.8=cpu_generic*
  - numpy=1.24
  - pyarrow=21
  - torchvision
  - minio-server
  - pip
