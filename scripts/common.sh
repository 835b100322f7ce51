# What the scripts share. They run from the root of the checkout, and say on stderr what they install.

# Packages are installed without their bytecode. What the tests import is compiled once, into the build folder.
unset PYTHONDONTWRITEBYTECODE
export PYTHONPYCACHEPREFIX="$PWD/build/pycache"

say() {
    printf '%s\n' "$*" >&2
}

BUILD_PACKAGES="build-essential cmake ninja-build pkg-config glslc libvulkan-dev libvulkan-volk-dev libglfw3-dev
    libxcb1-dev libpng-dev libfreetype-dev fonts-dejavu-core libegl-dev libgl-dev libopengl-dev mesa-vulkan-drivers
    libmicrohttpd-dev libturbojpeg0-dev libzip-dev libjansson-dev libshaderc-dev glslang-dev spirv-headers spirv-tools
    python3-venv python3-dev"
TEST_PACKAGES="libcmocka-dev vulkan-validationlayers xvfb xdotool x11-apps openbox ffmpeg clang clang-format clang-tidy
    libclang-rt-dev llvm git libplacebo-dev libglx-dev libx11-dev libegl-mesa0 libglx-mesa0 libgl1-mesa-dri"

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

# unpack_package PACKAGE FOLDER gets a package's files without installing it.
unpack_package() (
    say "Unpacking $1 into $2"
    mkdir -p "$2"
    cd "$2"
    apt-get download -qq -o APT::Sandbox::User="$(id -un)" "$1" >&2
    dpkg-deb -x "$1"_*.deb .
    rm "$1"_*.deb
)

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

# Installs Dear ImGui, for example-imgui, where CMake will find it. Debian 12's is too old to draw a caller's texture.
# It comes without conda's GLFW, Vulkan loader and libstdc++, so that the process has only the system's. Later builds
# need GLFW 3.4, which Debian 12 lacks. The library holds the SDL back end too, and so links SDL.
prepare_imgui() {
    if command -v micromamba >/dev/null; then
        install_packages libsdl2-2.0-0
        if [ ! -f build/imgui/lib/libimgui.so ]; then
            say "Installing Dear ImGui into build/imgui"
            micromamba create -y -q -p "$PWD/build/imgui" --override-channels -c conda-forge --no-deps imgui=1.92.2 >&2
        fi
        export CMAKE_PREFIX_PATH="$PWD/build/imgui${CMAKE_PREFIX_PATH:+:$CMAKE_PREFIX_PATH}"
    else
        say "There is no micromamba to install Dear ImGui, so example-imgui may be left out"
    fi
}

# Sets $python.
prepare_for_tests() {
    # shellcheck disable=SC2086
    install_packages $BUILD_PACKAGES $TEST_PACKAGES
    prepare_vma
    prepare_imgui
    python=$PWD/build/venv/bin/python
    if ! cmp -s tests/requirements.txt build/venv/requirements.txt; then
        say "Installing tests/requirements.txt into build/venv"
        python3 -m venv build/venv
        "$python" -m pip install -q --disable-pip-version-check --no-compile -r tests/requirements.txt
        cp tests/requirements.txt build/venv/
    fi
}

# Chromium, Firefox and JupyterLab, for tests/browser. Playwright fetches a browser that apt or micromamba lacks.
prepare_browser() {
    if ! cmp -s tests/browser/requirements.txt build/venv/browser-requirements.txt; then
        say "Installing tests/browser/requirements.txt into build/venv"
        "$python" -m pip install -q --disable-pip-version-check --no-compile -r tests/browser/requirements.txt
        cp tests/browser/requirements.txt build/venv/browser-requirements.txt
    fi
    if apt-cache show chromium-headless-shell >/dev/null 2>&1; then
        install_packages chromium-headless-shell
    else
        "$python" -m playwright install --with-deps --only-shell chromium >&2
    fi
    if ! command -v micromamba >/dev/null; then
        "$python" -m playwright install --with-deps firefox >&2
    elif [ ! -e build/firefox/bin/firefox ]; then
        say "Installing Firefox into build/firefox"
        install_packages libgtk-3-0 libasound2-dev libx11-xcb1
        micromamba create -y -q -p "$PWD/build/firefox" --override-channels -c conda-forge firefox=157.0 >&2
    fi
}

# slangpy needs a newer lavapipe than Debian 12's. Only its tests use this one.
prepare_lavapipe() {
    if command -v micromamba >/dev/null && [ ! -f build/lavapipe/lib/libvulkan_lvp.so ]; then
        say "Installing lavapipe into build/lavapipe"
        micromamba create -y -q -p "$PWD/build/lavapipe" --override-channels -c conda-forge mesa-lavapipe=26.2 >&2
    fi
}

# The build with everything in it. The Python package lands in build/python.
build_for_tests() {
    build build -DTENSORPANE_TESTS=ON -DTENSORPANE_PYTHON=ON
}

# Sets $torch_python. conda-forge's PyTorch for the CPU is a fraction of the size of PyPI's, which is the fallback.
prepare_torch() {
    torch_python=$PWD/build/torch/bin/python
    if ! cmp -s tests/python/requirements.txt build/torch/requirements.txt; then
        say "Installing PyTorch into build/torch"
        if command -v micromamba >/dev/null; then
            micromamba create -y -q --no-pyc -p "$PWD/build/torch" -c conda-forge python=3.11 pip 'pytorch=*=cpu_generic*' \
                'torchvision=*=cpu*' >&2
        else
            python3 -m venv build/torch
        fi
        "$torch_python" -m pip install -q --disable-pip-version-check --no-compile -r tests/python/requirements.txt
        "$torch_python" -c 'import torchvision' 2>/dev/null || "$torch_python" -m pip install -q torch torchvision
        cp tests/python/requirements.txt build/torch/
    fi
}

# The oldest PyTorch that is supported, which needs a NumPy before 2.
prepare_oldest_torch() {
    [ ! -f build/oldest-torch/ready ] || return 0
    say "Installing PyTorch 2.1 into build/oldest-torch"
    if command -v micromamba >/dev/null; then
        micromamba create -y -q --no-pyc -p "$PWD/build/oldest-torch" -c conda-forge python=3.11 'pytorch=2.1.0=cpu_generic*' \
            'numpy<2' setuptools=69 pillow pytest >&2
    else
        python3.11 -m venv build/oldest-torch
        build/oldest-torch/bin/pip install -q --no-compile torch==2.1.0 'numpy<2' 'setuptools<70' pillow pytest
    fi
    touch build/oldest-torch/ready
}

# Builds the site in build/site, from a build that has the Python package. Sphinx gets an environment of its own.
build_manual() {
    if ! cmp -s scripts/manual/requirements.txt build/sphinx/requirements.txt; then
        say "Installing scripts/manual/requirements.txt into build/sphinx"
        python3 -m venv build/sphinx &&
            build/sphinx/bin/python -m pip install -q --disable-pip-version-check --no-compile \
                -r scripts/manual/requirements.txt &&
            cp scripts/manual/requirements.txt build/sphinx/ || return
    fi
    build/sphinx/bin/python scripts/manual/make.py
}
