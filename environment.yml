# All that ./run installs. Keep the pins: without them the solver can pick an old DOLFINx.
name: umat-surrogate
channels:
  - conda-forge
dependencies:
  - python=3.12
  - fenics-dolfinx=0.11
  - openmpi=5
  - c-compiler
  - fortran-compiler  # for the tests of the exported UMAT
  - jax=0.9
  - jaxlib=0.9.*=cpu*
  - flax=0.12
  - optax=0.2
  - h5py=3.16.*=nompi*  # the MPI build starts MPI on import
  - numba=0.68
  - numpy=2.5
  - scipy=1.18
  - matplotlib-base=3.11
  # Gmsh comes from PyPI, since conda-forge's cannot read MSH 4.2. Its wheel links to these.
  - libgl
  - libglu
  - xorg-libxcursor
  - xorg-libxft
  - xorg-libxinerama
  - pip
  - pip:
      - gmsh==5.0.*; platform_machine == "x86_64"
      - xlrd>=2
