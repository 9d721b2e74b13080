site_name: remx
site_description: The maintained successor to Apache MXNet
site_dir: build/site
strict: true
theme: readthedocs

nav:
  - Start: index.md
  - Using it:
      - migrating.md
      - compatibility.md
      - numpy.md
      - mxnet2.md
      - formats.md
      - interop.md
      - mixed-precision.md
      - gpu.md
      - distributed.md
      - cli.md
  - Speed and correctness:
      - performance.md
      - profiling.md
      - checking.md
      - operators.md
      - architecture.md
  - API reference:
      - api/ndarray.md
      - api/numpy.md
      - api/symbol.md
      - api/gluon.md
      - api/training.md
      - api/data.md
      - api/remx.md

validation:
  anchors: warn

hooks:
  - tools/api_reference.py
