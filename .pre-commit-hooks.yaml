# Both hooks verify whole folders, not the changed files, because a change to an imported file can break its importers.
- id: kverify
  name: kverify
  description: Prove GPU kernels safe. Builds kverify on first use.
  entry: scripts/run verify --quiet
  args: [.]
  language: script
  files: \.kv$
  pass_filenames: false

- id: kverify-installed
  name: kverify
  description: Prove GPU kernels safe, with the kverify on the PATH.
  entry: kverify verify --quiet
  args: [.]
  language: system
  files: \.kv$
  pass_filenames: false
