# Sourced by the scripts that build and test. Chooses where libraries and tools come from, and installs them.
# shellcheck shell=bash disable=SC2034  # its variables are for those scripts

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
conda_prefix=$root/build/conda

apt_for_build=(g++ cmake ninja-build pkg-config ccache libsimgrid-dev libboost-dev libyaml-cpp-dev libcli11-dev libfmt-dev
  nlohmann-json3-dev libzstd-dev libgtest-dev libgmock-dev libbenchmark-dev libasio-dev prometheus-cpp-dev libcivetweb-dev
  libcurl4-openssl-dev zlib1g-dev libssl-dev libsqlitecpp-dev libsqlite3-dev libgloo-dev libeigen3-dev rapidjson-dev
  libjs-chart.js libmimalloc-dev librapidcheck-dev libre2-dev)
apt_for_tests=(openmpi-bin python3 python3-jsonschema python3-yaml chromium fonts-dejavu-core dpkg-dev file zstd)
# Built against glibc 2.28, the program runs on Rocky 8, Ubuntu 20.04 and everything newer.
conda_packages=(gxx=13 "sysroot_linux-$(uname -m | sed s/x86_//)=2.28" cmake ninja make pkg-config ccache libboost-devel yaml-cpp cli11 fmt=11
  nlohmann_json zstd asio prometheus-cpp sqlitecpp sqlite mimalloc eigen=3.4 rapidjson rapidcheck gtest gmock benchmark python=3.12 pip
  jsonschema pyyaml openmpi=4 re2 zlib patchelf)

apt_fits() {
  grep -Eqs '^VERSION_ID="(1[2-9]|2[4-9]\...)"' /etc/os-release && command -v apt-get >/dev/null || return 1
  if ((EUID == 0)) || sudo -n true 2>/dev/null || [[ " $(id -Gn) " == *" sudo "* ]]; then return 0; fi
  # Without root, it fits only if nothing is left to install.
  [[ $(dpkg-query --show --showformat='${db:Status-Status}\n' "${apt_for_build[@]}" "${apt_for_tests[@]}" 2>&1 | sort -u) == installed ]]
}

packages=${FAULTLINE_PACKAGES:-$([[ ! -d $conda_prefix ]] && apt_fits && echo apt || echo conda)}
case $packages in
  apt) python=/usr/bin/python3 ;;
  conda)
    python=$conda_prefix/bin/python3
    export PATH=$conda_prefix/bin:$PATH CMAKE_PREFIX_PATH=$conda_prefix CC=$conda_prefix/bin/cc CXX=$conda_prefix/bin/c++
    # conda-forge's libraries need the C++ runtime that it installs, which is newer than the compiler's own.
    export LDFLAGS=-Wl,-rpath,$conda_prefix/lib,--allow-shlib-undefined,--as-needed
    ;;
  *) echo "FAULTLINE_PACKAGES is '$packages'; it can be apt or conda" >&2 && exit 2 ;;
esac

# install_with_apt PACKAGE...: does nothing under conda, whose one environment has everything.
install_with_apt() { [[ $packages == conda ]] || "$root/scripts/install-packages" "$@"; }

install_with_conda() {
  [[ $packages == conda && $(cat "$conda_prefix/wanted" 2>/dev/null) != "${conda_packages[*]}" ]] || return 0
  local conda
  conda=$(type -P micromamba mamba conda | head -n 1) || true
  if [[ -z $conda ]]; then
    echo "Without root, or on a system other than Debian 12 or Ubuntu 24.04 and later, Faultline builds from conda-forge." >&2
    echo "Put micromamba, mamba or conda on the PATH, and run this again. None of them needs root." >&2
    exit 2
  fi
  echo "Installing a compiler and libraries from conda-forge in $conda_prefix" >&2
  local verb=create
  [[ ! -d $conda_prefix/conda-meta ]] || verb=install
  "$conda" "$verb" --yes --prefix "$conda_prefix" --override-channels --channel conda-forge "${conda_packages[@]}" >&2
  # It names SQLite by its full path, which a package could not take along.
  patchelf --replace-needed "$conda_prefix/lib/libsqlite3.so" libsqlite3.so.0 "$conda_prefix/lib/libSQLiteCpp.so.0"
  [[ -f $conda_prefix/lib/pkgconfig/simgrid.pc ]] || "$root/scripts/build-simgrid" "${FAULTLINE_SIMGRID:-4.1}" "$conda_prefix"
  echo "${conda_packages[*]}" >"$conda_prefix/wanted"
}
