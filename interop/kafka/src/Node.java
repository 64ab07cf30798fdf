import kafka.Kafka;
import kafka.tools.StorageTool;

/** Formats a node's storage if it is new, and runs the node. Doing both in one JVM saves seconds. */
public final class Node {
    private Node() {
    }

    /** Takes the cluster's id and the node's properties file. */
    public static void main(String[] args) {
        String[] format = {"format", "--ignore-formatted", "--cluster-id=" + args[0], "--config", args[1]};
        int status = StorageTool.execute(format, System.out);
        if (status != 0) {
            System.exit(status);
        }
        Kafka.main(new String[] {args[1]});
    }
}
