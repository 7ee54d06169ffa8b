<?xml version="1.0"?>
<!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">
<platform version="4.1">
  <zone id="campus" routing="Floyd">
    <cluster id="rack" prefix="r" suffix=".lab" radical="1-3,8" speed="2Gf" core="4" bw="1GBps" lat="5us"
             bb_bw="3GBps" bb_lat="1us" limiter_link="1.5GBps" router_id="rack-out"/>
    <zone id="hall" routing="Cluster">
      <host id="desk" speed="1Gf,500Mf" pstate="1"/>
      <router id="hall-out"/>
      <link id="wire" bandwidth="100MBps" latency="20us" sharing_policy="SPLITDUPLEX"/>
      <host_link id="desk" up="wire_UP" down="wire_DOWN"/>
      <cabinet id="shelf" prefix="s" suffix="" radical="1-2" speed="1Gf" bw="200MBps" lat="9us"/>
      <backbone id="spine" bandwidth="400MBps" latency="2us"/>
    </zone>
    <zone id="annex" routing="Full">
      <zone id="ring" routing="Dijkstra">
        <host id="a" speed="1Gf"/>
        <host id="b" speed="1Gf"/>
        <host id="c" speed="1Gf"/>
        <host id="d" speed="1Gf"/>
        <link id="ab" bandwidth="11MBps" latency="1ms"/>
        <link id="bc" bandwidth="12MBps" latency="1ms"/>
        <link id="cd" bandwidth="13MBps" latency="1ms"/>
        <link id="da" bandwidth="14MBps" latency="1ms"/>
        <route src="d" dst="a"><link_ctn id="da"/></route>
        <route src="c" dst="d"><link_ctn id="cd"/></route>
        <route src="b" dst="c"><link_ctn id="bc"/></route>
        <route src="a" dst="b"><link_ctn id="ab"/></route>
      </zone>
      <zone id="square" routing="Floyd">
        <host id="w" speed="1Gf"/>
        <host id="x" speed="1Gf"/>
        <host id="y" speed="1Gf"/>
        <host id="z" speed="1Gf"/>
        <link id="wx" bandwidth="21MBps" latency="1ms"/>
        <link id="xy" bandwidth="22MBps" latency="1ms"/>
        <link id="yz" bandwidth="23MBps" latency="1ms"/>
        <link id="zw" bandwidth="24MBps" latency="1ms" sharing_policy="FATPIPE"/>
        <route src="z" dst="w"><link_ctn id="zw"/></route>
        <route src="y" dst="z"><link_ctn id="yz"/></route>
        <route src="x" dst="y"><link_ctn id="xy"/></route>
        <route src="w" dst="x"><link_ctn id="wx"/></route>
        <bypassRoute src="x" dst="w"><link_ctn id="yz"/></bypassRoute>
      </zone>
      <link id="bridge" bandwidth="30MBps" latency="2ms" sharing_policy="SPLITDUPLEX"/>
      <zoneRoute src="ring" dst="square" gw_src="c" gw_dst="w"><link_ctn id="bridge" direction="UP"/></zoneRoute>
    </zone>
    <link id="east" bandwidth="40MBps" latency="3ms"/>
    <link id="west" bandwidth="50MBps" latency="3ms"/>
    <link id="back" bandwidth="60MBps" latency="3ms"/>
    <link id="tunnel" bandwidth="70MBps" latency="1ms"/>
    <zoneRoute src="rack" dst="hall" gw_src="rack-out" gw_dst="hall-out"><link_ctn id="east"/></zoneRoute>
    <zoneRoute src="hall" dst="annex" gw_src="desk" gw_dst="a" symmetrical="NO"><link_ctn id="west"/></zoneRoute>
    <zoneRoute src="annex" dst="hall" gw_src="y" gw_dst="hall-out" symmetrical="NO"><link_ctn id="back"/></zoneRoute>
    <bypassZoneRoute src="rack" dst="square" gw_src="r1.lab" gw_dst="z"><link_ctn id="tunnel"/></bypassZoneRoute>
  </zone>
</platform>
