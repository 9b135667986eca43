__attribute__((device)) int f(); __attribute__((device,used)) int g(){return f();}
