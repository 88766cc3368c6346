import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.protocol.HdfsConstants.DatanodeReportType;
import org.apache.hadoop.hdfs.server.datanode.DataNode;
import org.apache.hadoop.hdfs.server.namenode.NameNode;

/**
 * A NameNode and a DataNode on 127.0.0.1: {@code Hdfs FOLDER PORT}. It prints a line once it is ready. Each line that it
 * is given, {@code put FROM TO} or {@code get FROM TO} with tabs between, is carried out by Hadoop's own client.
 */
public class Hdfs {
  public static void main(String[] args) throws Exception {
    Configuration conf = new HdfsConfiguration();
    conf.set("fs.defaultFS", "hdfs://127.0.0.1:" + args[1]);
    conf.set("hadoop.tmp.dir", args[0]);
    conf.set("dfs.replication", "1");
    conf.set("dfs.blocksize", "4m");
    conf.set("dfs.ls.limit", "100");
    conf.set("dfs.namenode.metrics.logger.period.seconds", "0");
    conf.set("dfs.datanode.metrics.logger.period.seconds", "0");
    conf.set("dfs.datanode.hostname", "127.0.0.1");
    conf.set("dfs.namenode.datanode.registration.ip-hostname-check", "false");
    for (String server : "namenode.http-address datanode.address datanode.ipc.address datanode.http.address".split(" ")) {
      conf.set("dfs." + server, "127.0.0.1:0");
    }
    org.apache.hadoop.metrics2.lib.DefaultMetricsSystem.setMiniClusterMode(true);
    NameNode.format(conf);
    NameNode names = new NameNode(conf);
    DataNode.createDataNode(new String[0], conf);
    while (names.getRpcServer().getDatanodeReport(DatanodeReportType.LIVE).length == 0) {
      Thread.sleep(50);
    }
    FileSystem client = FileSystem.get(conf);
    System.out.println("ready");
    for (var input = new java.util.Scanner(System.in, "UTF-8"); input.hasNextLine(); System.out.println("ready")) {
      String[] words = input.nextLine().split("\t");
      if (words[0].equals("put")) {
        try (var out = client.create(new org.apache.hadoop.fs.Path(words[2]))) {
          Files.copy(Path.of(words[1]), out);
        }
      } else if (client.exists(new org.apache.hadoop.fs.Path(words[1]))) {
        for (var files = client.listFiles(new org.apache.hadoop.fs.Path(words[1]), true); files.hasNext(); ) {
          var file = files.next().getPath();
          Path copy = Path.of(words[2] + file.toUri().getPath().substring(words[1].length()));
          Files.createDirectories(copy.getParent());
          try (var in = client.open(file)) {
            Files.copy(in, copy);
          }
        }
      }
    }
    System.exit(0);
  }
}
