// Threads that queue for a monitor whose holder sleeps.
public class Monitor {
    static final Object lock = new Object();
    static long seen;

    static void store() {
        try { Thread.sleep(5); } catch (InterruptedException ignored) {} // storing
    }

    static void handle() {
        synchronized (lock) { // locking
            seen++;
            store();
        }
    }

    public static void main(String[] arguments) throws Exception {
        Thread[] threads = new Thread[6];
        for (int at = 0; at < threads.length; at++) {
            threads[at] = new Thread(() -> { for (int request = 0; request < 40; request++) handle(); });
            threads[at].start();
        }
        for (Thread thread : threads) thread.join();
    }
}
