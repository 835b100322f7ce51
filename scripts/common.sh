# What the scripts share. They run from the root of the checkout, and say on stderr what they install.

say() {
    printf '%s\n' "$*" >&2
}

BUILD_PACKAGES="build-essential cmake ninja-build pkg-config glslc libvulkan-dev libvulkan-volk-dev libglfw3-dev
    libxcb1-dev libpng-dev libfreetype-dev fonts-dejavu-core libegl-dev libgl-dev libopengl-dev mesa-vulkan-drivers"
TEST_PACKAGES="libcmocka-dev vulkan-validationlayers xvfb xdotool x11-apps openbox ffmpeg clang clang-format clang-tidy
    libclang-rt-dev llvm python3-venv python3-dev git libplacebo-dev"

is_installed() {
    [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]
}

install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "This is not Debian or Ubuntu, so nothing is installed. If the build fails, install the like of:" "$@"
        return
    fi
    missing=
    for package in "$@"; do
        is_installed "$package" || missing="$missing $package"
    done
    [ -n "$missing" ] || return 0
    say "Installing:$missing"
    as_root=
    [ "$(id -u)" = 0 ] || as_root=sudo
    $as_root apt-get update -qq >&2
    # shellcheck disable=SC2086
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing >/dev/null
}

# build FOLDER [CMAKE OPTIONS]
build() {
    folder=$1
    shift
    if [ $# -gt 0 ] || [ ! -f "$folder/build.ninja" ]; then
        cmake -B "$folder" -G Ninja --log-level=NOTICE "$@" >&2
    fi
    cmake --build "$folder" >&2
}

# Installs VulkanMemoryAllocator, for example-vma, where CMake will find it. Debian 12 has no package of it.
prepare_vma() {
    if apt-cache show libvulkan-memory-allocator-dev >/dev/null 2>&1; then
        install_packages libvulkan-memory-allocator-dev
    elif command -v micromamba >/dev/null; then
        if [ ! -f build/vma/include/vma/vk_mem_alloc.h ]; then
            say "Installing VulkanMemoryAllocator into build/vma"
            micromamba create -y -q -p "$PWD/build/vma" --override-channels -c conda-forge vulkan-memory-allocator >&2
        fi
        export CMAKE_INCLUDE_PATH="$PWD/build/vma/include${CMAKE_INCLUDE_PATH:+:$CMAKE_INCLUDE_PATH}"
    else
        say "apt has no VulkanMemoryAllocator and there is no micromamba, so example-vma may be left out"
    fi
}

# Sets $python.
prepare_for_tests() {
    # shellcheck disable=SC2086
    install_packages $BUILD_PACKAGES $TEST_PACKAGES
    prepare_vma
    python=$PWD/build/venv/bin/python
    if ! cmp -s tests/requirements.txt build/venv/requirements.txt; then
        say "Installing tests/requirements.txt into build/venv"
        python3 -m venv build/venv
        "$python" -m pip install -q --disable-pip-version-check -r tests/requirements.txt
        cp tests/requirements.txt build/venv/
    fi
}

# The build with everything in it. The Python package lands in build/python.
build_for_tests() {
    build build -DTENSORPANE_TESTS=ON -DTENSORPANE_PYTHON=ON
    cmake --install build --component python --prefix build/python >/dev/null
}

# Sets $torch_python. conda-forge's PyTorch for the CPU is a fraction of the size of PyPI's, which is the fallback.
prepare_torch() {
    torch_python=$PWD/build/torch/bin/python
    if ! cmp -s tests/requirements.txt build/torch/requirements.txt; then
        say "Installing PyTorch into build/torch"
        if command -v micromamba >/dev/null; then
            micromamba create -y -q -p "$PWD/build/torch" -c conda-forge python=3.11 pip 'pytorch=*=cpu_generic*' >&2
        else
            python3 -m venv build/torch
        fi
        "$torch_python" -m pip install -q --disable-pip-version-check -r tests/requirements.txt
        "$torch_python" -c 'import torch' 2>/dev/null || "$torch_python" -m pip install -q torch
        cp tests/requirements.txt build/torch/
    fi
}
