package tlc2.tool.management;

/** Takes the place of TLC's class of this name, which is slow to start a JMX that nothing asks. */
public class TLCStandardMBean {
    protected TLCStandardMBean(Class<?> exposed) {}

    public static TLCStandardMBean getNullTLCStandardMBean() { return new TLCStandardMBean(null); }

    protected boolean registerMBean(String name) { return true; }
    public boolean unregister() { return true; }
}
