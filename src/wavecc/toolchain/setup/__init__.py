"""This package installs a toolchain. A compile never imports it."""
