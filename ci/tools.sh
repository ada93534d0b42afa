# Sourced by the other scripts: installs what is missing, on Debian or Ubuntu, and says where it is.

TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/tandem-tools

# The source of `core`, which build.rs needs to compile the kernels.
need_rust_src() {
    [ -d "$(rustc --print sysroot)/lib/rustlib/src/rust/library/core" ] && return
    local version folder
    version=$(rustc -V | cut -d' ' -f2)
    folder=$TOOLS/rust-src-$version
    if [ ! -d "$folder/lib/rustlib/src/rust/library/core" ]; then
        rustup component add rust-src 2>/dev/null && return
        micromamba create -q -y -p "$folder" -c conda-forge --no-deps "rust-src=$version"
    fi
    export __CARGO_TESTS_ONLY_SRC_ROOT=$folder/lib/rustlib/src/rust/library
}

# Prints a sysroot that has enough of the standard library to check code for that target.
sysroot_for() {
    local version folder
    version=$(rustc -V | cut -d' ' -f2)
    for folder in "$(rustc --print sysroot)" "$TOOLS/rust-std-$1-$version"; do
        [ -d "$folder/lib/rustlib/$1" ] && echo "$folder" && return
    done
    micromamba create -q -y -p "$folder" -c conda-forge --no-deps "rust-std-$1=$version" >&2 ||
        check_std "$1" "$folder/lib/rustlib/$1" || return
    echo "$folder"
}

# Makes the metadata of a target's standard library from its source, in that folder.
check_std() {
    local scratch
    scratch=$(mktemp -d)
    need_rust_src >&2
    cargo init --quiet --lib --vcs none --name empty "$scratch" &&
        RUSTC_BOOTSTRAP=1 cargo check --quiet -Zbuild-std --target "$1" --manifest-path "$scratch/Cargo.toml" \
            --target-dir "$scratch/target" &&
        mkdir -p "$2/lib" && cp "$scratch/target/$1"/debug/deps/*.rmeta "$2/lib" && rm -rf "$scratch"
}

# Sets RUFF, MYPY and PTXAS.
need_python_tools() {
    local folder=$TOOLS/python
    if [ ! -e "$folder/installed" ]; then
        python3 -m venv "$folder"
        "$folder/bin/pip" -q install ruff mypy numpy 'nvidia-cuda-nvcc>=13,<14'
        touch "$folder/installed"
    fi
    RUFF=$folder/bin/ruff
    MYPY=$folder/bin/mypy
    PTXAS=$(echo "$folder"/lib/python3*/site-packages/nvidia/cu13/bin/ptxas)
}

# Sets OIDN to the library of Open Image Denoise.
need_oidn() {
    OIDN=$TOOLS/oidn/lib/libOpenImageDenoise.so.2
    [ -e "$OIDN" ] || micromamba create -q -y -p "$TOOLS/oidn" -c conda-forge openimagedenoise
}

# Sets GLTF_VALIDATOR to the folder of that npm package.
need_gltf_validator() {
    GLTF_VALIDATOR=$TOOLS/npm/node_modules/gltf-validator
    command -v npm >/dev/null || need_packages npm
    [ -d "$GLTF_VALIDATOR" ] || npm install --silent --prefix "$TOOLS/npm" gltf-validator
}

# Sets NODE_MODULES to a folder that has three.js and Playwright, and installs Chromium.
need_three() {
    NODE_MODULES=$TOOLS/npm/node_modules
    command -v npm >/dev/null || need_packages npm
    command -v chromium >/dev/null || need_packages chromium
    [ -d "$NODE_MODULES/three" ] && [ -d "$NODE_MODULES/playwright-core" ] ||
        npm install --silent --prefix "$TOOLS/npm" three@0.188 playwright-core
}

# Sets BLENDER_PYTHON to a Python that has Blender as a module.
need_bpy() {
    local folder=$TOOLS/bpy
    if [ ! -e "$folder/installed" ]; then
        python3 -m venv "$folder"
        "$folder/bin/pip" -q install bpy==5.0.1
        touch "$folder/installed"
    fi
    need_packages libgl1 libsm6 libxfixes3 libxi6 libxkbcommon0 libxrender1
    BLENDER_PYTHON=$folder/bin/python
}

need_x11() {
    need_packages xvfb xdotool x11-xkb-utils libx11-6 libxcursor1
}

need_packages() {
    local packages=("$@") root=()
    [ "$(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>&1 | sort -u)" = installed ] && return
    [ "$(id -u)" = 0 ] || root=(sudo)
    "${root[@]}" apt-get update -qq
    "${root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${packages[@]}"
}
