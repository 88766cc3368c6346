package org.apache.hadoop.hdfs.server.datanode.web;

import java.net.InetSocketAddress;
import java.nio.channels.ServerSocketChannel;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hdfs.server.datanode.DataNode;

/** Stands in for the web pages, whose libraries Trino's Hadoop jar leaves out. */
public class DatanodeHttpServer {
  public DatanodeHttpServer(Configuration conf, DataNode node, ServerSocketChannel channel) {}
  public void start() {}
  public void close() {}
  public InetSocketAddress getHttpAddress() { return null; }
  public InetSocketAddress getHttpsAddress() { return null; }
}
