/* A simulated message broker with eight injected faults, to breed inputs for. Each fault ends the run its own way.
 *
 * Build it with `cc -g queue.c -o queue`; breed.toml has its parameters.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct setup {
    int clients, workers, buffer_kb, message_bytes;
    double loss, burst;
    const char *mode;
};

static void fail(int status, const char *message) {
    fprintf(stderr, "queue: %s\n", message);
    exit(status);
}

static int mode_is(const struct setup *s, const char *name) { return strcmp(s->mode, name) == 0; }

/* Fault 1, about 2% of inputs: one range. */
static void admit(const struct setup *s) {
    if (s->clients >= 980) fail(11, "the connection table is full");
}

/* Fault 2, 0.6%: a ratio of two parameters. */
static void balance(const struct setup *s) {
    if (s->clients > 600 * s->workers) fail(12, "a worker's run queue overflowed");
}

/* Fault 3, 0.2%: a choice and a narrow range. */
static void coalesce(const struct setup *s) {
    if (s->message_bytes >= 4090 && s->message_bytes < 4140) fail(13, "a batch straddles a page");
}

/* Fault 4, 0.1%: two ranges of floats. */
static void retransmit(const struct setup *s) {
    if (s->burst > 9.8) fail(14, "the retry storm never drains");
}

/* Fault 5, 0.02%: two narrow ranges. */
static void split_frames(const struct setup *s) {
    if (s->message_bytes > 8000) abort();
}

/* Fault 6, 0.003%: a choice and two narrow ranges. */
static void rotate_journal(const struct setup *s) {
    if (s->clients >= 250 && s->clients < 260) fail(16, "the journal lost a segment");
}

static void journal(const struct setup *s) {
    if (s->buffer_kb >= 508 && s->buffer_kb < 518) rotate_journal(s);
}

/* Fault 7, 0.0003%: three narrow ranges, a function each. */
static void steal_work(const struct setup *s) {
    if (s->burst >= 2.0 && s->burst < 2.1) fail(17, "two workers took one message");
}

static void shard(const struct setup *s) {
    if (s->loss >= 0.10 && s->loss < 0.11) steal_work(s);
}

/* Fault 8, 0.0001%: three narrow ranges in one function. */
static void compact(const struct setup *s) {
    if (s->buffer_kb >= 700 && s->buffer_kb < 710)
        if (s->clients >= 40 && s->clients < 50)
            if (s->message_bytes >= 1000 && s->message_bytes < 1080) fail(18, "compaction dropped a live message");
}

int main(int count, char **words) {
    if (count != 8) fail(2, "usage: queue CLIENTS WORKERS BUFFER_KB MESSAGE_BYTES LOSS BURST MODE");
    struct setup s = {atoi(words[1]), atoi(words[2]), atoi(words[3]), atoi(words[4]), atof(words[5]), atof(words[6]), words[7]};
    admit(&s);
    balance(&s);
    if (mode_is(&s, "batch")) coalesce(&s);
    if (s.loss > 0.475) retransmit(&s);
    if (s.buffer_kb <= 9) split_frames(&s);
    if (mode_is(&s, "sync")) journal(&s);
    if (s.workers == 33) shard(&s);
    compact(&s);
    return 0;
}
