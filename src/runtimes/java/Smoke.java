// The known answers: `hot` takes three times as long as `cold`, and `leak` holds 16 MB.
// Smoke.class is this file after `javac --release 8`, as a user's Java may have no compiler.
public class Smoke {
    static long sum;
    static byte[][] kept = new byte[2000][];

    static void hot() {
        for (long end = System.nanoTime() + 240_000_000; System.nanoTime() < end; )
            for (int i = 1; i < 1000; i++) sum += end % i;
    }

    static void cold() {
        for (long end = System.nanoTime() + 80_000_000; System.nanoTime() < end; )
            for (int i = 1; i < 1000; i++) sum += end % i;
    }

    static void both() {
        hot();
        cold();
    }

    static void leak() {
        for (int i = 0; i < kept.length; i++) kept[i] = new byte[8000];
    }

    public static void main(String[] arguments) {
        if (arguments[0].equals("heap")) leak();
        else both();
    }
}
