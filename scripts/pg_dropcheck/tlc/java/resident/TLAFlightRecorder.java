package util;

/** Takes the place of TLC's class of this name, whose events take a fifth of a second to set up. */
public final class TLAFlightRecorder {
    public static void progress(
        boolean isFinal, int diameter, long generated, long distinct, long queued,
        long generatedPerMinute, long distinctPerMinute) {}

    public static String message(String text) { return text; }
}
