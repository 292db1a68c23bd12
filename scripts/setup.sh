# Installs what `./dev` needs, and only when it is missing. Sourced by ./dev.

environments=${EMUCOV_ENVIRONMENTS:-${XDG_CACHE_HOME:-$HOME/.cache}/emucov}

die() {
  echo "dev: $*" >&2
  exit 1
}

# need_packages LIST...: the Debian packages named in scripts/packages-LIST.txt.
need_packages() {
  local list package missing=() sudo=()
  if ! command -v dpkg-query >/dev/null; then
    echo "dev: no apt here; install the equivalents of scripts/packages-*.txt yourself" >&2
    return
  fi
  for list in "$@"; do
    while read -r package; do
      [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done <"scripts/packages-$list.txt"
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  echo "dev: installing ${missing[*]}" >&2
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# need_environment FILE: sets $environment to a conda environment that holds what FILE pins.
# Clones share it, since its folder is named after the file's content.
need_environment() {
  local file=$1 tool packages
  environment=$environments/${file%.yml}-$(grep -v '^ *#' "$file" | sha256sum | cut -c1-12)
  [ ! -e "$environment/.complete" ] || return 0
  tool=$(command -v micromamba || command -v mamba || command -v conda) ||
    die "the libraries come from conda-forge: put micromamba (https://mamba.readthedocs.io), mamba or conda on PATH"
  echo "dev: installing $file into $environment" >&2
  rm -rf "$environment"
  mkdir -p "$environments"
  # Not `env create --file`: there conda 26.7 takes "nodefaults" for a channel, and fails where a mirror lacks it.
  mapfile -t packages < <(sed -n '/^dependencies:/,$ s/^  - //p' "$file")
  "$tool" create --yes --quiet --prefix "$environment" --override-channels --channel conda-forge "${packages[@]}"
  touch "$environment/.complete"
}
