int main() { return VALUE; }
