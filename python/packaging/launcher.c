// The wheel's command. All of its code is in libgputrain.so, which finds the arguments for itself.

void gputrain_main(void);

int main(void) { gputrain_main(); }
