"""What earlier compiles made, by content. No state that it can get into fails a build."""
