#!/usr/bin/env bash
source "$(dirname "$0")/codes.sh"

[ $# -eq 1 ] || exit "$ERR_USAGE"
[ -f "$1" ] || exit "$ERR_CHEMIN"
[ -s "$1" ] || exit "$ERR_TAILLE"
grep -q ";" "$1" || exit "$ERR_FORMAT"

echo "Fichier valide"
