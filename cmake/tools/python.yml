# Python, with its linters and the builder of the wheel.
name: onnxquant-python
channels:
  - conda-forge
dependencies:
  - python
  - pip
  - ruff
  - mypy
  - hatchling
