# Both hooks verify the .kv and .cu files of whole folders at every commit. Changing or deleting an imported file can
# break its importers, and pre-commit matches no deleted file against a pattern. So `--exclude GLOB` goes in `args`.
- id: kverify
  name: kverify
  description: Prove GPU kernels safe. Builds kverify on first use.
  entry: scripts/run verify --quiet
  args: [.]
  language: script
  always_run: true
  pass_filenames: false

- id: kverify-installed
  name: kverify
  description: Prove GPU kernels safe, with the kverify on the PATH.
  entry: kverify verify --quiet
  args: [.]
  language: system
  always_run: true
  pass_filenames: false
