package org.apache.hadoop.hdfs.server.namenode;

import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.server.namenode.startupprogress.StartupProgress;

/** Stands in for the web pages, whose libraries Trino's Hadoop jar leaves out. */
public class NameNodeHttpServer {
  NameNodeHttpServer(Configuration conf, NameNode node, InetSocketAddress address) {}
  void start() {}
  public void stop() {}
  public void setFSImage(FSImage image) {}
  public void setNameNodeAddress(InetSocketAddress address) {}
  public void setStartupProgress(StartupProgress progress) {}
}
