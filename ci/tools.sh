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

# `cargo COMMAND --target TARGET ...`. Without that target's standard library, it builds one from the source.
# The output is in target/cross, since RUSTC_BOOTSTRAP would otherwise make the next native build start again.
cargo_for() {
    local target=$1 command=$2
    local -x CARGO_TARGET_DIR=target/cross
    shift 2
    if [ -d "$(rustc --print sysroot)/lib/rustlib/$target" ]; then
        cargo "$command" --locked --target "$target" "$@"
    else
        need_rust_src
        RUSTC_BOOTSTRAP=1 cargo "$command" --locked -Zbuild-std --target "$target" "$@"
    fi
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

# Sets VULKAN to a folder with Mesa's software driver, and Khronos's loader, headers, validation layer and spirv-val.
need_vulkan() {
    VULKAN=$TOOLS/vulkan
    [ -d "$VULKAN/loader" ] && return
    micromamba create -q -y -p "$VULKAN" -c conda-forge \
        'mesa-lavapipe>=26.2' libvulkan-loader libvulkan-headers vulkan-validation-layers spirv-tools
    # Only these two may take the place of the system's libraries.
    mkdir "$VULKAN/loader"
    ln -s ../lib/libvulkan.so.1 ../lib/libVkLayer_khronos_validation.so "$VULKAN/loader"
}

# Sets RADV to a folder with Mesa's driver for AMD cards, whose compiler works without one. Debian 12's own is too old.
need_radv() {
    RADV=$TOOLS/radv
    [ -e "$RADV/icd.json" ] && return
    need_packages mesa-vulkan-drivers
    mkdir -p "$RADV/lists/partial"
    echo "deb http://deb.debian.org/debian bookworm-backports main" >"$RADV/sources.list"
    local apt=(apt-get -qq -o APT::Sandbox::User= -o "Dir::Etc::SourceList=$RADV/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$RADV/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=) package
    "${apt[@]}" update
    (cd "$RADV" && "${apt[@]}" download {mesa-vulkan-drivers,libdrm2,libdrm-amdgpu1}/bookworm-backports)
    for package in "$RADV"/*.deb; do
        dpkg-deb --extract "$package" "$RADV"
    done
    echo '{"file_format_version": "1.0.0", "ICD": {"api_version": "1.4.0", "library_path": "libvulkan_radeon.so"}}' \
        >"$RADV/icd.json"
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

# Sets BLENDER_PYTHON to a Python that has Blender as a module. An argument names another version than the latest.
need_bpy() {
    local folder=$TOOLS/bpy${1:+-$1}
    if [ ! -e "$folder/installed" ]; then
        python3 -m venv "$folder"
        "$folder/bin/pip" -q install "bpy==${1:-5.0.1}" 'numpy<2'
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
