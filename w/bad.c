int x=y;
