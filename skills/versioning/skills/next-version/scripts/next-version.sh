#!/bin/sh
# Usage: next-version.sh CURRENT < subjects
# Prints the version that follows CURRENT, given the subjects of the commits since then.

if ! printf '%s\n' "$1" | grep -Eq '^v?(0|[1-9][0-9]*)(\.(0|[1-9][0-9]*)){2}$'; then
    echo "\"$1\" is no version such as 1.4.2" >&2
    exit 2
fi
IFS=. read -r major minor patch <<END
${1#v}
END

subjects=$(cat)
has() { printf '%s\n' "$subjects" | grep -Eq "$1"; }

if has '^[a-z]+(\(.*\))?!:'; then
    [ "$major" = 0 ] && echo "0.$((minor + 1)).0" || echo "$((major + 1)).0.0"
elif has '^feat(\(.*\))?:' && [ "$major" != 0 ]; then
    echo "$major.$((minor + 1)).0"
elif has '^(feat|fix|perf)(\(.*\))?:'; then
    echo "$major.$minor.$((patch + 1))"
else
    echo "$major.$minor.$patch"
fi
