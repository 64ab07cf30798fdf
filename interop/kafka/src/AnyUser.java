import java.util.Arrays;

import org.apache.kafka.common.security.plain.internals.PlainServerCallbackHandler;

/** Accepts any SASL/PLAIN user with the tests' password, so that each test can have a user of its own. */
public final class AnyUser extends PlainServerCallbackHandler {
    @Override
    protected boolean authenticate(String user, char[] password) {
        return Arrays.equals(password, "s3cr3t".toCharArray());
    }
}
