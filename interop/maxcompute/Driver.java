import com.aliyun.odps.Column;
import com.aliyun.odps.Odps;
import com.aliyun.odps.OdpsException;
import com.aliyun.odps.PartitionSpec;
import com.aliyun.odps.Table;
import com.aliyun.odps.TableSchema;
import com.aliyun.odps.Tables;
import com.aliyun.odps.account.AliyunAccount;
import com.aliyun.odps.data.ArrayRecord;
import com.aliyun.odps.data.Record;
import com.aliyun.odps.data.RecordReader;
import com.aliyun.odps.data.RecordWriter;
import com.aliyun.odps.expression.TruncTime;
import com.aliyun.odps.tunnel.TableTunnel;
import com.aliyun.odps.type.TypeInfoParser;
import com.google.gson.Gson;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.Proxy;
import java.net.ProxySelector;
import java.net.SocketAddress;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Runs one job with the Java SDK. test/interop_maxcompute_test.go describes the job, and checks what comes of it. */
public final class Driver {
    private static final Map<String, String> HINTS = Map.of(
            "odps.sql.type.system.odps2", "true",
            "odps.sql.decimal.odps2", "true",
            "odps.sql.decimal2.extended.scale.enable", "true",
            "odps.sql.type.json.enable", "true");

    private final Odps odps;
    private final String project = System.getenv("KPIPE_MC_PROJECT");

    private Driver() {
        odps = new Odps(new AliyunAccount(
                System.getenv("ALIBABA_CLOUD_ACCESS_KEY_ID"), System.getenv("ALIBABA_CLOUD_ACCESS_KEY_SECRET")));
        odps.setEndpoint(System.getenv("KPIPE_MC_ENDPOINT"));
        odps.setDefaultProject(project);
        odps.getRestClient().setRetryTimes(0);
    }

    /** Reads the job from stdin, and prints the rows that it downloads. */
    public static void main(String[] args) throws IOException, OdpsException {
        ProxySelector.setDefault(new OnlyLoopback());
        Job job = new Gson().fromJson(new InputStreamReader(System.in, StandardCharsets.UTF_8), Job.class);
        Driver driver = new Driver();
        for (TableSpec table : job.tables) {
            driver.create(table);
            driver.upload(table);
        }
        PrintStream out = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        for (DownloadSpec download : job.downloads) {
            driver.download(download, out);
        }
    }

    private void create(TableSpec spec) throws OdpsException {
        if (odps.tables().exists(spec.name)) {
            throw new IllegalStateException("the SDK finds a table " + spec.name + " before it is created");
        }
        TableSchema schema = new TableSchema();
        for (ColumnSpec declared : spec.columns) {
            Column column = new Column(declared.name, TypeInfoParser.getTypeInfoFromTypeString(declared.type));
            column.setNullable(!declared.name.equals(spec.primaryKey));
            schema.addColumn(column);
        }
        Tables.TableCreator creator = odps.tables().newTableCreator(spec.name, schema).withHints(new TreeMap<>(HINTS));
        if (spec.dayOf != null) {
            creator.autoPartitionBy(new TruncTime(spec.dayOf, "day"), "dt");
        }
        if (spec.primaryKey != null) {
            creator.deltaTable().withPrimaryKeys(List.of(spec.primaryKey));
        }
        creator.create();
    }

    private void upload(TableSpec spec) throws IOException, OdpsException {
        Table table = odps.tables().get(spec.name);
        Map<String, List<Record>> byPartition = new TreeMap<>();
        for (String line : spec.rows) {
            JsonObject row = JsonParser.parseString(line).getAsJsonObject();
            Record record = new ArrayRecord(table.getSchema());
            for (Column column : table.getSchema().getColumns()) {
                record.set(column.getName(), Values.fromJson(row.get(column.getName()), column.getTypeInfo()));
            }
            String partition = "";
            for (Column key : table.getSchema().getPartitionColumns()) {
                partition = key.getName() + "=" + key.getGenerateExpression().generate(record);
            }
            byPartition.computeIfAbsent(partition, absent -> new ArrayList<>()).add(record);
        }
        for (Map.Entry<String, List<Record>> part : byPartition.entrySet()) {
            TableTunnel.UploadSession session = startUpload(table, part.getKey());
            try (RecordWriter writer = session.openRecordWriter(0, true)) {
                for (Record record : part.getValue()) {
                    writer.write(record);
                }
            }
            session.commit(new Long[] {0L});
        }
    }

    private TableTunnel.UploadSession startUpload(Table table, String partition) throws OdpsException {
        if (partition.isEmpty()) {
            return odps.tableTunnel().createUploadSession(project, table.getName());
        }
        table.createPartition(new PartitionSpec(partition), true);
        return odps.tableTunnel().createUploadSession(project, table.getName(), new PartitionSpec(partition));
    }

    private void download(DownloadSpec spec, PrintStream out) throws IOException, OdpsException {
        TableTunnel.DownloadSessionBuilder builder = odps.tableTunnel().buildDownloadSession(project, spec.table);
        if (spec.partition != null) {
            builder.setPartitionSpec(new PartitionSpec(spec.partition));
        }
        TableTunnel.DownloadSession session = builder.build();
        try (RecordReader reader = session.openRecordReader(0, session.getRecordCount(), true)) {
            for (Record record = reader.read(); record != null; record = reader.read()) {
                JsonObject row = new JsonObject();
                for (Column column : session.getSchema().getColumns()) {
                    row.add(column.getName(), Values.toJson(record.get(column.getName()), column.getTypeInfo()));
                }
                out.println(row);
            }
        }
    }

    private static final class Job {
        private List<TableSpec> tables;
        private List<DownloadSpec> downloads;
    }

    private static final class TableSpec {
        private String name;
        private List<ColumnSpec> columns;
        private String dayOf;
        private String primaryKey;
        private List<String> rows = List.of();
    }

    private static final class ColumnSpec {
        private String name;
        private String type;
    }

    private static final class DownloadSpec {
        private String table;
        private String partition;
    }

    /** Ends the process before any other host is dialled. The SDK would catch an exception. */
    private static final class OnlyLoopback extends ProxySelector {
        @Override
        public List<Proxy> select(URI uri) {
            if (!"127.0.0.1".equals(uri.getHost())) {
                System.err.println("the SDK asked for " + uri);
                Runtime.getRuntime().halt(1);
            }
            return List.of(Proxy.NO_PROXY);
        }

        @Override
        public void connectFailed(URI uri, SocketAddress address, IOException cause) {
            // No proxy is used, so none can fail.
        }
    }
}
