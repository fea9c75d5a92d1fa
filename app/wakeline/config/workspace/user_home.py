"""Where the user's home folder keeps credentials, and the files that run by themselves."""

import os
from functools import lru_cache
from pathlib import Path

from wakeline.config.disk.real_paths import resolve_links, wherever_links_lead
from wakeline.config.environment import expand_user

_OUR_FOLDERS = (".wakeline", ".abstract", ".abstractcode")
_CREDENTIAL_STORES = (
    *(".ssh", ".aws", ".azure", ".oci", ".gnupg", ".kube", ".docker", ".password-store", ".pki", ".mozilla"),
    *(".netrc", ".git-credentials", ".npmrc", ".pypirc", ".pgpass", ".my.cnf", ".vault-token", ".s3cfg", ".boto"),
    *(".terraformrc", ".terraform.d/credentials.tfrc.json", ".cargo/credentials", ".cargo/credentials.toml"),
    *(".gem/credentials", ".composer/auth.json", ".kaggle", ".databrickscfg", ".fly/config.yml", ".thunderbird"),
    *(".config/gh", ".config/hub", ".config/glab-cli", ".config/gcloud", ".config/doctl", ".config/rclone"),
    *(".config/git/credentials", ".config/op", ".config/sops", ".config/stripe", ".config/github-copilot"),
    *(".config/containers/auth.json", ".config/composer/auth.json", ".config/pypoetry/auth.toml", ".config/litellm"),
    *(".config/google-chrome", ".config/chromium", ".config/BraveSoftware", ".config/microsoft-edge"),
    *(".cache/huggingface/token", ".cache/huggingface/stored_tokens", ".huggingface/token"),
    *(".local/share/keyrings", ".local/share/kwalletd", ".local/share/opencode/auth.json"),
    *("Library/Keychains", "Library/Cookies", "Library/Application Support/Google/Chrome"),
    *(".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json"),
    *(".bash_history", ".zsh_history", ".local/share/fish/fish_history", ".psql_history", ".mysql_history"),
    *_OUR_FOLDERS,
)
# These may hold a password too, but a build that cannot read them fails.
_BUILD_SETTINGS = (".m2/settings.xml", ".gradle/gradle.properties", ".yarnrc.yml", ".bundle/config")
_START_UP_FILES = (
    *(".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".bashrc.d"),
    *(".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout", ".cshrc", ".tcshrc", ".kshrc", ".config/fish"),
    *(".xprofile", ".xinitrc", ".xsession", ".pam_environment", ".tmux.conf", ".vimrc", ".config/nvim", ".ssh"),
    *(".gitconfig", ".config/git", ".config/autostart", ".config/systemd", ".config/environment.d"),
    *(".local/bin", "bin", "Library/LaunchAgents"),
)
_XDG_VARIABLES = {".config": "XDG_CONFIG_HOME", ".cache": "XDG_CACHE_HOME", ".local/share": "XDG_DATA_HOME"}
_STORE_VARIABLES = (
    *("GH_CONFIG_DIR", "CLOUDSDK_CONFIG", "GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE"),
    *("AZURE_CONFIG_DIR", "DOCKER_CONFIG", "GNUPGHOME", "KUBECONFIG", "NETRC", "PGPASSFILE"),
)


def user_home() -> Path:
    return resolve_links(expand_user("~"))


def _paths_at_home(names: tuple[str, ...]) -> list[Path]:
    """Return where these names lie in the home folder, and also where an XDG variable moves them."""
    home = expand_user("~")
    places = [home / name for name in names]
    for usual, variable in _XDG_VARIABLES.items():
        if moved := os.environ.get(variable):
            places += (Path(moved + name.removeprefix(usual)) for name in names if name.startswith(f"{usual}/"))
    return [place for place in places if place.is_absolute()]


def credential_stores(*, with_build_settings: bool = True) -> tuple[Path, ...]:
    """Return the places that hold credentials, with links resolved, whether or not they exist.

    The result is cached, since this is asked at each step.
    """
    return _credential_stores(with_build_settings, _cache_key())


def _cache_key() -> object:
    """Return all that the places depend on. A link that is made or removed changes its folder's time stamp."""
    variables = tuple(os.environ.get(name) for name in ("HOME", "ZDOTDIR", *_XDG_VARIABLES.values(), *_STORE_VARIABLES))
    return variables, tuple(_changed_ns(expand_user(folder)) for folder in ("~", "~/.config"))


@lru_cache(maxsize=4)
def _credential_stores(with_build_settings: bool, _key: object) -> tuple[Path, ...]:
    places = _paths_at_home(_CREDENTIAL_STORES + _BUILD_SETTINGS if with_build_settings else _CREDENTIAL_STORES)
    named = (Path(path) for name in _STORE_VARIABLES for path in os.environ.get(name, "").split(os.pathsep))
    places += (path for path in named if path.is_absolute() and not path.is_relative_to("/dev"))
    # A file in a store may be a link into a repository of dotfiles. Links in our own folders lead to skills and such.
    linked = wherever_links_lead(place for place in places if place.name not in _OUR_FOLDERS)
    stores = dict.fromkeys([*map(resolve_links, places), *filter(os.path.isfile, linked)])
    home = user_home()
    return tuple(store for store in stores if not home.is_relative_to(store))


def _changed_ns(folder: Path) -> int:
    try:
        return folder.stat().st_mtime_ns
    except OSError:
        return 0


def start_up_files() -> tuple[Path, ...]:
    """Return what a shell, an editor, git or the desktop runs unasked, with links resolved, even if missing."""
    return _start_up_files(_cache_key())


@lru_cache(maxsize=2)
def _start_up_files(_key: object) -> tuple[Path, ...]:
    places = _paths_at_home(_START_UP_FILES)
    folder = Path(os.environ.get("ZDOTDIR", ""))
    if folder.is_absolute():
        places += (folder / name for name in _START_UP_FILES if name.startswith(".z"))
    # A link among the user's programs leads to a project that they work on, and starts nothing by itself.
    programs = [place for place in places if place.name == "bin"]
    return *map(resolve_links, programs), *wherever_links_lead(place for place in places if place not in programs)
