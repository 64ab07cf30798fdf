<?xml version="1.0" encoding="UTF-8"?>
<!-- Only names the jars that Driver.java needs. rules.mk copies them into .cache/. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>kpipe</groupId>
  <artifactId>interop-maxcompute</artifactId>
  <version>0</version>
  <packaging>pom</packaging>
  <dependencies>
    <dependency>
      <groupId>com.aliyun.odps</groupId>
      <artifactId>odps-sdk-core</artifactId>
      <version>0.57.1-public</version>
    </dependency>
  </dependencies>
</project>
