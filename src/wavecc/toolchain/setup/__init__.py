"""Installing a toolchain. A compile never imports this package."""
