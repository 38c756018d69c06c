<?xml version="1.0" encoding="UTF-8"?>
<!-- A service drops a reply unless it discovers the client in this time. The default is 0.1 s. -->
<profiles xmlns="http://www.eprosima.com">
  <data_writer profile_name="service">
    <qos>
      <reliability>
        <max_blocking_time><sec>10</sec></max_blocking_time>
      </reliability>
    </qos>
  </data_writer>
</profiles>
