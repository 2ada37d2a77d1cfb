/** Prints a line once it is warm, and then spins in hotOuter and hotInner until it is killed. */
public class NamesHot {
    static volatile long sink;

    static long hotInner(long x) {
        for (int i = 0; i < 10000; i++) x = (x ^ (x >>> 29)) * 0x9e3779b97f4a7c15L + i;
        return x;
    }

    static void hotOuter() {
        sink = hotInner(sink);
    }

    public static void main(String[] arguments) {
        for (long round = 0; ; round++) {
            hotOuter();
            if (round == 20000) System.out.println("warm");
        }
    }
}
