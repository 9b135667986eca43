"""Where a build's time went, from the records that its commands left in the cache."""
