<!-- For Cyclone DDS, to reach a deployment on this host: export CYCLONEDDS_URI=file://$PWD/clients/dds/loopback.xml
     For a deployment with a list of peers, put this host's address in Interfaces, and those hosts in Peers. -->
<CycloneDDS>
  <Domain>
    <General>
      <Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
      <AllowMulticast>false</AllowMulticast>
    </General>
    <Discovery>
      <ParticipantIndex>auto</ParticipantIndex>
      <MaxAutoParticipantIndex>119</MaxAutoParticipantIndex>
      <Peers><Peer address="127.0.0.1"/></Peers>
      <!-- So that it finds a gateway that takes over before the last one has gone. -->
      <SPDPInterval>1s</SPDPInterval>
    </Discovery>
  </Domain>
</CycloneDDS>
