# The tools behind `./dev lint`. This clang-tidy leaves system headers out of its search, which makes it
# several times faster than Debian's.
name: emucov-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.1.0
  - clang-22=22.1.0
  - ruff=0.16.9
  - mypy=2.3.0
