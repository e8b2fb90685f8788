name: kverify
description: Prove GPU kernels safe, and annotate the lines of those that are not.

inputs:
  paths:
    description: Files to verify and folders to search for .kv and .cu files, one a line.
    default: .
  exclude:
    description: Patterns of files and folders to pass over, one a line.
    default: ""
  arguments:
    description: More options for `kverify verify`, separated by spaces.
    default: ""
  baseline:
    description: A file of known findings, which do not fail the step.
    default: ""
  cert-dir:
    description: A folder in which certificates are stored and reused.
    default: ""
  shard:
    description: I/N, to verify part I of N.
    default: ""
  sarif:
    description: A file to write SARIF to.
    default: ""
  junit:
    description: A file to write JUnit XML to.
    default: ""
  html:
    description: A file to write the HTML report to.
    default: ""

outputs:
  status:
    description: 0 all proved, 1 refuted, 2 bad usage or input, 3 unknown, 4 internal error.
    value: ${{ steps.verify.outputs.status }}

runs:
  using: composite
  steps:
    - id: sources
      shell: bash
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
      run: |
        root=$GITHUB_ACTION_PATH
        source "$root/scripts/common.sh"
        mapfile -t paths < <(grep . <<<"${INPUT_PATHS:-.}")
        read -ra options -d '' <<<"$INPUT_ARGUMENTS" || true
        # scripts/run builds what the command needs, and only `import` needs LLVM.
        command=verify
        if needs_importer verify "${options[@]}" "${paths[@]}"; then command=import; fi
        echo "command=$command" >>"$GITHUB_OUTPUT"
        cd "$GITHUB_ACTION_PATH"
        # The paths are absolute because the build links to the library in this folder.
        digest=$(find "$PWD"/{CMakeLists.txt,environment.yml,backend,checker,cmake,grammar,importer,scripts,src} -type f -print0 |
          sort -z | xargs -0 sha256sum /etc/os-release | sha256sum)
        echo "digest=${digest%% *}" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/kverify
        key: kverify-${{ runner.arch }}-${{ steps.sources.outputs.command }}-${{ steps.sources.outputs.digest }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      env:
        KVERIFY_BUILD_DIR: ${{ runner.temp }}/kverify
        COMMAND: ${{ steps.sources.outputs.command }}
      run: '"$GITHUB_ACTION_PATH/scripts/run" "$COMMAND" --help >/dev/null'
    # A cached build is current whatever its files' times say, but a fresh runner lacks the libraries that it loads.
    - if: steps.cache.outputs.cache-hit == 'true'
      shell: bash
      env:
        KVERIFY_BUILD_DIR: ${{ runner.temp }}/kverify
      run: |
        root=$GITHUB_ACTION_PATH
        source "$root/scripts/common.sh"
        install_packages "${build_packages[@]}"
        if [[ -x $build/kverify-import ]]; then
          install_importer_packages
          install_cuda_headers
        fi
    # Saved before verifying, so that a failing gate does not cost the next run a build.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/kverify
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - id: verify
      shell: bash
      env:
        KVERIFY: ${{ runner.temp }}/kverify/kverify
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_ARGUMENTS: ${{ inputs.arguments }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_CERT_DIR: ${{ inputs.cert-dir }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_SARIF: ${{ inputs.sarif }}
        INPUT_JUNIT: ${{ inputs.junit }}
        INPUT_HTML: ${{ inputs.html }}
      run: '"$GITHUB_ACTION_PATH/scripts/action"'
