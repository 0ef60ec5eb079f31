// spymemcached; see __init__.py. Without ketama, it takes a weight as a server listed that many times.
import java.io.*;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.*;
import net.spy.memcached.*;

public class Client {
    public static void main(String[] args) throws Exception {
        boolean ketama = args[0].endsWith("ketama"), weighted = false;
        List<InetSocketAddress> servers = new ArrayList<>();
        Map<InetSocketAddress, Integer> weights = new HashMap<>();
        for (String server : args[2].split(",")) {
            String[] parts = server.split(":");
            InetSocketAddress address = new InetSocketAddress(parts[0], Integer.parseInt(parts[1]));
            int weight = Integer.parseInt(parts[2]);
            servers.addAll(Collections.nCopies(ketama ? 1 : weight, address));
            weights.put(address, weight);
            weighted |= weight > 1;
        }
        ConnectionFactory factory = !ketama ? new DefaultConnectionFactory()
            : !weighted ? new KetamaConnectionFactory()
            : new KetamaConnectionFactory(16384, 16384, 10000, DefaultHashAlgorithm.KETAMA_HASH,
                                          KetamaNodeKeyFormatter.Format.SPYMEMCACHED, weights);
        MemcachedClient cache = new MemcachedClient(factory, servers);
        while (!cache.getUnavailableServers().isEmpty())
            Thread.sleep(10);
        BufferedReader keys = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (String key; (key = keys.readLine()) != null;) {
            if (args[3].equals("set"))
                cache.set(args[1] + key, 0, "x").get();
            else
                out.println(Objects.toString(cache.get(args[1] + key), ""));
        }
        cache.shutdown();
    }
}
